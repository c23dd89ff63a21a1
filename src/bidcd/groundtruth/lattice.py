"""Where the voxels lie, and where a block of them appears in an image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.blocks import SIDE
from bidcd.geometry.projection import apply
from bidcd.parallel import kernel

SUPPORT_LEVEL = (SIDE - 1) / 2  # the support's z in voxels: in the middle of a block, so that one layer holds it
MIN_DEPTH = 0.01  # metres: voxels nearer to a camera are not in its image


@dataclass(frozen=True, eq=False)
class Lattice:
    """An unbounded voxel grid, placed in the base frame."""

    base_from_voxel: Transform  # not rigid: it scales by the voxel's size
    voxel: float  # metres

    @classmethod
    def on(cls, base_from_support: Transform, voxel: float) -> Self:
        """Align a grid with the support plane."""
        support_from_voxel = np.diag([voxel, voxel, voxel, 1])
        support_from_voxel[2, 3] = -SUPPORT_LEVEL * voxel
        return cls(base_from_support @ support_from_voxel, voxel)

    @property
    def voxel_from_base(self) -> Transform:
        return np.linalg.inv(self.base_from_voxel)


@kernel
def project_block(
    projection: Array, block: Array, offsets: Array, shape: tuple[int, int], pixels: Array, depths: Array
) -> None:
    """Fill in each voxel's depth and the flat index of its nearest pixel, or -1 outside the image.

    `projection` takes voxel coordinates, and `offsets` is (3, voxels): the voxels' places in the block. The loop has
    no branches and only 32-bit numbers, so that it compiles to vector instructions.
    """
    f32 = np.float32
    height, width = f32(shape[0]), f32(shape[1])
    ux, uy, uz = f32(projection[0, 0]), f32(projection[0, 1]), f32(projection[0, 2])
    vx, vy, vz = f32(projection[1, 0]), f32(projection[1, 1]), f32(projection[1, 2])
    zx, zy, zz = f32(projection[2, 0]), f32(projection[2, 1]), f32(projection[2, 2])
    # These are homogeneous coordinates. Half the depth is added to them, so that `floor` finds the nearest pixel.
    corner_u, corner_v, corner_z = apply(projection, SIDE * block[0], SIDE * block[1], SIDE * block[2])
    u0, v0, z0 = f32(corner_u + corner_z / 2), f32(corner_v + corner_z / 2), f32(corner_z)
    for index in range(len(pixels)):
        x, y, z = offsets[0, index], offsets[1, index], offsets[2, index]
        depth_offset = zx * x + zy * y + zz * z
        depth = z0 + depth_offset
        inverse_depth = f32(1) / max(depth, f32(MIN_DEPTH))
        u = np.floor((u0 + ux * x + uy * y + uz * z + f32(0.5) * depth_offset) * inverse_depth)
        v = np.floor((v0 + vx * x + vy * y + vz * z + f32(0.5) * depth_offset) * inverse_depth)
        is_inside = (u >= 0) & (u < width) & (v >= 0) & (v < height) & (depth > f32(MIN_DEPTH))
        pixels[index] = np.int32(v * width + u) if is_inside else np.int32(-1)
        depths[index] = depth


@kernel
def may_be_in_image(projection: Array, block: Array, shape: tuple[int, int]) -> bool:
    """Tell whether a block's centre is in the image, or near enough for some of its voxels to be."""
    height, width = shape
    # u, v and the margin are homogeneous: pixels times depth.
    u, v, depth = apply(projection, SIDE * (block[0] + 0.5), SIDE * (block[1] + 0.5), SIDE * (block[2] + 0.5))
    margin = SIDE * (abs(projection[0, 0]) + abs(projection[0, 1]) + abs(projection[0, 2]))
    return bool(depth > 0 and -margin < u < width * depth + margin and -margin < v < height * depth + margin)
