"""Where the voxels lie, and where a block of them appears in an image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.blocks import SIDE
from bidcd.geometry.projection import apply
from bidcd.parallel import kernel

SUPPORT_LEVEL = (SIDE - 1) / 2  # the support's z in voxels: in the middle of a block, so that one layer holds it
NEAR = 0.01  # metres: voxels nearer to a camera are not in its image


@dataclass(frozen=True, eq=False)
class Lattice:
    base_from_voxel: Transform  # not rigid: it scales by the voxel's size
    voxel: float  # metres

    @classmethod
    def on(cls, base_from_support: Transform, voxel: float) -> Self:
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
    first_u, first_v, first_z = apply(projection, SIDE * block[0], SIDE * block[1], SIDE * block[2])
    u0, v0, z0 = np.float32(first_u + first_z / 2), np.float32(first_v + first_z / 2), np.float32(first_z)
    half, rows, columns = np.float32(0.5), np.float32(shape[0]), np.float32(shape[1])
    zx, zy, zz = np.float32(projection[2, 0]), np.float32(projection[2, 1]), np.float32(projection[2, 2])
    ux, uy, uz = np.float32(projection[0, 0]), np.float32(projection[0, 1]), np.float32(projection[0, 2])
    vx, vy, vz = np.float32(projection[1, 0]), np.float32(projection[1, 1]), np.float32(projection[1, 2])
    for index in range(len(pixels)):
        x, y, z = offsets[0, index], offsets[1, index], offsets[2, index]
        further = zx * x + zy * y + zz * z
        depth = z0 + further
        inverse = np.float32(1) / max(depth, np.float32(NEAR))
        u = np.floor((u0 + ux * x + uy * y + uz * z + half * further) * inverse)
        v = np.floor((v0 + vx * x + vy * y + vz * z + half * further) * inverse)
        is_inside = (u >= 0) & (u < columns) & (v >= 0) & (v < rows) & (depth > np.float32(NEAR))
        pixels[index] = np.int32(v * columns + u) if is_inside else np.int32(-1)
        depths[index] = depth


@kernel
def may_be_in_image(projection: Array, block: Array, shape: tuple[int, int]) -> bool:
    """Whether a block's centre is in the image, or near enough for some of its voxels to be."""
    u, v, depth = apply(projection, SIDE * (block[0] + 0.5), SIDE * (block[1] + 0.5), SIDE * (block[2] + 0.5))
    reach = SIDE * (abs(projection[0, 0]) + abs(projection[0, 1]) + abs(projection[0, 2]))
    return bool(depth > 0 and -reach < u < shape[1] * depth + reach and -reach < v < shape[0] * depth + reach)
