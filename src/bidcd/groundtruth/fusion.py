"""Algorithm 2, second half: TSDF integration, and the mesh without its small clusters."""

import numpy as np
import open3d as o3d
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert
from bidcd.parallel import kernel

TRUNCATION_VOXELS = 4.0
BLOCK_SIDE = 8
MAX_VOXELS = 150_000_000


class Volume:
    """A sparse truncated signed distance field."""

    def __init__(self, voxel: float) -> None:
        self.voxel = voxel
        floats = (o3d.core.float32,) * 2
        self._grid = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight"), floats, (1, 1), voxel, BLOCK_SIDE, 20_000)

    def integrate(self, depth: Depth, intrinsics: Intrinsics, base_from_camera: Transform) -> None:
        if not depth[::4, ::4].any():  # Open3D looks for blocks at these pixels, and raises if it finds none
            return
        matrix = intrinsics.matrix
        matrix[:2, 2] += 0.5  # Open3D rounds projections down, as if pixel centres were at halves
        image = o3d.t.geometry.Image(o3d.core.Tensor.from_numpy(_without_pinholes(depth)))
        camera = o3d.core.Tensor(matrix), o3d.core.Tensor(invert(base_from_camera))
        limits = {"depth_scale": 1.0, "depth_max": 1e3, "trunc_voxel_multiplier": TRUNCATION_VOXELS}
        blocks = self._grid.compute_unique_block_coordinates(image, *camera, **limits)
        if max(self._grid.hashmap().size(), len(blocks)) * BLOCK_SIDE**3 > MAX_VOXELS:
            raise BidcdError(
                f"The scene needs over {MAX_VOXELS:,} voxels of {1000 * self.voxel:g} mm. "
                "Give a smaller workspace, or a larger groundtruth.voxel in the cell file."
            )
        self._grid.integrate(blocks, image, *camera, **limits)

    def overwrite(self, voxels: Array, distance: Array) -> None:
        """Set the signed distance in metres, negative inside, at whole voxel coordinates."""
        blocks, (x, y, z) = voxels // BLOCK_SIDE, (voxels % BLOCK_SIDE).T
        keys = o3d.core.Tensor(blocks.astype(np.int32))
        self._grid.hashmap().activate(
            keys[o3d.core.Tensor(np.flatnonzero(np.diff(blocks, axis=0, prepend=-(2**30)).any(axis=1)))]
        )
        slot = self._grid.hashmap().find(keys)[0].numpy()
        self._grid.attribute("tsdf").numpy()[slot, z, y, x, 0] = np.clip(
            distance / (TRUNCATION_VOXELS * self.voxel), -1, 1
        )
        self._grid.attribute("weight").numpy()[slot, z, y, x, 0] = 1e6

    def mesh(self, min_views: int = 1) -> Mesh:
        if not self._grid.hashmap().size():
            return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
        surface = self._grid.extract_triangle_mesh(weight_threshold=min_views - 0.5)
        return Mesh(surface.vertex.positions.numpy(), surface.triangle.indices.numpy())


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
