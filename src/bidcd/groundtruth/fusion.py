"""Algorithm 2, second half: TSDF integration, and the mesh without its small clusters."""

from collections.abc import Iterable

import numpy as np
import open3d as o3d
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert
from bidcd.parallel import kernel

TRUNCATION_VOXELS = 4.0
BLOCK_SIDE = 8
MAX_VOXELS = 150_000_000


def fuse(images: Iterable[tuple[Depth, Intrinsics, Transform]], voxel: float, min_views: int = 1) -> Mesh:
    """From depth images with their intrinsics and `base_from_camera`."""
    volume = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight"), (o3d.core.float32,) * 2, (1, 1), voxel, BLOCK_SIDE, 20_000
    )
    for depth, intrinsics, base_from_camera in images:
        if not depth[::4, ::4].any():  # Open3D looks for blocks at these pixels, and raises if it finds none
            continue
        matrix = intrinsics.matrix
        matrix[:2, 2] += 0.5  # Open3D rounds projections down, as if pixel centres were at halves
        image = o3d.t.geometry.Image(o3d.core.Tensor.from_numpy(_without_pinholes(depth)))
        camera = image, o3d.core.Tensor(matrix), o3d.core.Tensor(invert(base_from_camera)), 1.0, 1e3, TRUNCATION_VOXELS
        blocks = volume.compute_unique_block_coordinates(*camera)
        if max(volume.hashmap().size(), len(blocks)) * BLOCK_SIDE**3 > MAX_VOXELS:
            raise BidcdError(
                f"The scene needs over {MAX_VOXELS:,} voxels of {1000 * voxel:g} mm. "
                "Give a smaller workspace, or a larger groundtruth.voxel in the cell file."
            )
        volume.integrate(blocks, *camera)
    if not volume.hashmap().size():
        return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
    surface = volume.extract_triangle_mesh(weight_threshold=min_views - 0.5)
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
