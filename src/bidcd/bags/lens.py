"""What camera_info says of an image, and the pinhole image that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import Intrinsics
from bidcd.messages.decoding import decode_intrinsics

FISHEYE_MODEL = "equidistant"
DISTORTION_MODELS = ("plumb_bob", "rational_polynomial", FISHEYE_MODEL)
FISHEYE_COEFFICIENTS = 4


@dataclass(frozen=True, eq=False)
class Lens:
    topic: str  # of the camera_info
    intrinsics: Intrinsics
    distortion: Array
    is_fisheye: bool = False

    @classmethod
    def of(cls, info: Any, topic: str, *, is_rectified: bool) -> Self:
        """Read a CameraInfo message. A rectified image has the intrinsics of its projection matrix."""
        if is_rectified and np.any(info.p):
            matrix = np.reshape(info.p, (3, 4))[:, :3]
            return cls(topic, Intrinsics.from_matrix(matrix, info.width, info.height), np.zeros(0))
        if np.any(info.d) and info.distortion_model not in DISTORTION_MODELS:
            raise BidcdError(f"{topic} has the unsupported distortion model '{info.distortion_model}'.")
        return cls(topic, decode_intrinsics(info), np.array(info.d), info.distortion_model == FISHEYE_MODEL)

    def undistorted(self, image: Array, interpolation: int) -> Array:
        if image.shape[:2] != self.intrinsics.shape:
            raise BidcdError(
                f"{self.topic} is for {self.intrinsics.width}×{self.intrinsics.height} images, "
                f"but one is {image.shape[1]}×{image.shape[0]}."
            )
        return np.asarray(cv2.remap(image, *self._maps, interpolation)) if self.distortion.any() else image

    @cached_property
    def _maps(self) -> tuple[Array, Array]:
        model = cv2.fisheye if self.is_fisheye else cv2
        distortion = self.distortion[:FISHEYE_COEFFICIENTS] if self.is_fisheye else self.distortion
        matrix = self.intrinsics.matrix
        size = self.intrinsics.width, self.intrinsics.height
        columns, rows = model.initUndistortRectifyMap(matrix, distortion, np.eye(3), matrix, size, cv2.CV_32FC1)
        return columns, rows
