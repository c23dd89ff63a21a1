"""A coarse surface that grows with each frame, for watching a scene while it is collected."""

from collections import deque

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.geometry.burst import small_frame
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import rigid, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.fusion import TsdfVolume, integrate
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.model import colour_vertices
from bidcd.groundtruth.views import Observation

VOXELS_ACROSS = 128  # along the workspace's longest side
COLOURING_VIEWS = 64
GUESSED_SIDE = 0.5  # metres: without a workspace, a cube around what the first frame sees


class Preview:
    """Fuses depth at the poses that it is given, without the filtering and registration of ground truth."""

    def __init__(self, workspace: Workspace | None) -> None:
        self._volume = _volume_for(workspace) if workspace else None
        self._views: deque[Observation] = deque(maxlen=COLOURING_VIEWS)

    def add(self, frame: Frame) -> None:
        if not frame.depth.any():
            return
        small = small_frame(frame)
        no_obstacles = np.zeros(small.depth.shape, bool)
        view = Observation(small.intrinsics, small.pose, small.rgb, small.depth, no_obstacles)
        self._volume = self._volume or _volume_for(_workspace_seen_by(frame))
        integrate([view], [self._volume])
        self._views.append(view)

    def surface(self) -> tuple[Mesh, Array]:
        """Return the mesh in the base frame, and its vertices' colours as (N, 3) uint8."""
        if self._volume is None:
            return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)), np.empty((0, 3), np.uint8)
        mesh = self._volume.field(carves_free_space=True).mesh(self._volume.lattice)
        colours, _ = colour_vertices(mesh, self._views)
        return mesh, colours


def _volume_for(workspace: Workspace) -> TsdfVolume:
    voxel = float(workspace.size.max()) / VOXELS_ACROSS
    lattice = Lattice.on(rigid(translation=workspace.limits[:, 0]), voxel)
    size_in_blocks = np.round(workspace.size / (voxel * SIDE), 6)  # so that rounding errors add no block
    blocks_across = np.ceil(size_in_blocks).astype(int)
    coordinates = np.indices(tuple(blocks_across)).reshape(3, -1).T
    return TsdfVolume(Blocks.at(coordinates), lattice)


def _workspace_seen_by(frame: Frame) -> Workspace:
    points = frame.intrinsics.unproject(frame.depth)[frame.depth > 0]
    centre = transform_points(frame.pose, np.median(points, axis=0))
    return Workspace.from_limits(centre[:, None] + np.array([-GUESSED_SIDE, GUESSED_SIDE]) / 2)
