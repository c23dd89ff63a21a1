"""Algorithm 2, second half: TSDF integration, and the mesh without its small clusters."""

import numpy as np
import open3d as o3d
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Mask, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert
from bidcd.parallel import kernel

TRUNCATION_VOXELS = 4.0
BLOCK_SIDE = 8
MAX_VOXELS = 150_000_000

_FIELDS = "tsdf", "weight"
_IN_BLOCK = np.indices((BLOCK_SIDE,) * 3).reshape(3, -1).T[:, ::-1]  # Open3D stores z, y, x


class Volume:
    """A sparse truncated signed distance field. Views update the blocks near their readings, and the `watched`
    ones also where they see through them."""

    def __init__(self, voxel: float, watched: Array | None = None) -> None:
        self.voxel = voxel
        self.watched = np.empty((0, 3), np.int32) if watched is None else watched
        floats = (o3d.core.float32,) * 2
        self._grid = o3d.t.geometry.VoxelBlockGrid(_FIELDS, floats, (1, 1), voxel, BLOCK_SIDE, 20_000)

    def integrate(self, depth: Depth, intrinsics: Intrinsics, base_from_camera: Transform) -> None:
        if not depth[::4, ::4].any():  # Open3D looks for blocks at these pixels, and raises if it finds none
            return
        matrix = intrinsics.matrix
        matrix[:2, 2] += 0.5  # Open3D rounds projections down, as if pixel centres were at halves
        image = o3d.t.geometry.Image(o3d.core.Tensor.from_numpy(_without_pinholes(depth)))
        camera = o3d.core.Tensor(matrix), o3d.core.Tensor(invert(base_from_camera))
        limits = {"depth_scale": 1.0, "depth_max": 1e3, "trunc_voxel_multiplier": TRUNCATION_VOXELS}
        blocks = self._grid.compute_unique_block_coordinates(image, *camera, **limits)
        blocks = o3d.core.Tensor(unique_blocks(np.vstack([blocks.numpy(), self.watched])))
        _require_within_limit(max(self._grid.hashmap().size(), len(blocks)) * BLOCK_SIDE**3, self.voxel)
        self._grid.integrate(blocks, image, *camera, **limits)

    def read(self, blocks: Array) -> tuple[Points, Array, Array]:
        """For every voxel of the blocks: its place, its signed distance in metres, and how many views measured it."""
        points = ((BLOCK_SIDE * blocks[:, None] + _IN_BLOCK).reshape(-1, 3) * self.voxel).astype(np.float32)
        distance, weight = (self._grid.attribute(name).numpy()[self._slots(blocks)].ravel() for name in _FIELDS)
        return points, distance * np.float32(TRUNCATION_VOXELS * self.voxel), weight

    def write(self, blocks: Array, distance: Array, chosen: Mask) -> None:
        """Set the chosen voxels, in the order of `read`, as beyond doubt."""
        slots, scaled = self._slots(blocks), np.clip(distance / (TRUNCATION_VOXELS * self.voxel), -1, 1)
        for name, values in zip(_FIELDS, (scaled, np.full_like(scaled, 1e6)), strict=True):
            stored = self._grid.attribute(name).numpy()
            stored[slots] = np.where(chosen, values, stored[slots].ravel()).reshape(-1, *stored.shape[1:])

    def _slots(self, blocks: Array) -> Array:
        return np.asarray(self._grid.hashmap().find(o3d.core.Tensor(blocks))[0].numpy())

    def mesh(self, min_views: int = 1) -> Mesh:
        if not self._grid.hashmap().size():
            return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
        surface = self._grid.extract_triangle_mesh(weight_threshold=min_views - 0.5)
        return Mesh(surface.vertex.positions.numpy(), surface.triangle.indices.numpy())


def require_room(surface: Points, spacing: float, voxel: float) -> None:
    """Refuse at once what integration would refuse late: about the fewest voxels that so much surface needs."""
    cell = max(spacing, BLOCK_SIDE * voxel)
    area = len(unique_blocks(np.floor(surface / cell))) * cell**2 / 2
    _require_within_limit(area / voxel**2 * BLOCK_SIDE, voxel)


def _require_within_limit(voxels: float, voxel: float) -> None:
    if voxels > MAX_VOXELS:
        raise BidcdError(
            f"The scene needs over {MAX_VOXELS:,} voxels of {1000 * voxel:g} mm. "
            "Give a smaller workspace, or a larger groundtruth.voxel in the cell file."
        )


def unique_blocks(blocks: Array) -> Array:
    """As `np.unique(blocks, axis=0)`, which is far slower."""
    keys = blocks.astype(np.int64) @ (1 << 42, 1 << 21, 1)
    return np.ascontiguousarray(blocks[np.unique(keys, return_index=True)[1]], np.int32)


@kernel
def _without_pinholes(depth: Depth) -> Depth:
    """Bridge one-pixel gaps in smooth surfaces. Each would leave voxels unmeasured, and tear the mesh there."""
    bridged = depth.copy()
    for y in range(1, depth.shape[0] - 1):
        for x in range(1, depth.shape[1] - 1):
            if depth[y, x] == 0:
                for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                    before, after = depth[y - down, x - right], depth[y + down, x + right]
                    if abs(before - after) < 0.01 * min(before, after):
                        bridged[y, x] = (before + after) / 2
                        break
    return bridged


def without_small_clusters(mesh: Mesh, min_area: float) -> Mesh:
    first, second, third = mesh.triangles.T
    links = np.ones(2 * len(first), bool), (np.concatenate([first, first]), np.concatenate([second, third]))
    _, cluster = connected_components(sparse.coo_matrix(links, shape=(len(mesh.vertices),) * 2), directed=False)
    area = np.bincount(cluster[first], np.linalg.norm(mesh.area_vectors, axis=1))
    return mesh.keeping(area[cluster[first]] >= min_area)
