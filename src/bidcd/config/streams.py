"""What a user says about a recording's cameras, where the recording is silent or wrong."""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat

from bidcd.config.settings import Metres, Section
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import from_rpy

MAX_CLOCK_OFFSET = 2.0**32  # seconds: a clock that starts at 0, against one that tells the date


class DepthPose(Section):
    """The pose of a camera's depth optical frame in its colour optical frame."""

    xyz: tuple[Metres, Metres, Metres]
    rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @property
    def colour_from_depth(self) -> Transform:
        return from_rpy(self.xyz, np.radians(self.rpy_deg))


class CameraStreams(Section):
    """The settings of one camera's images."""

    depth_unit_mm: Annotated[float, Field(gt=0, le=1000)] | None = None  # what a depth pixel of 1 stands for
    clock_offset: float = Field(0.0, ge=-MAX_CLOCK_OFFSET, le=MAX_CLOCK_OFFSET)  # seconds added to image stamps
    depth_pose: DepthPose | None = None
    intrinsics: tuple[PositiveFloat, PositiveFloat, float, float] | None = None  # fx, fy, cx, cy of an image folder


class Streams(CameraStreams):
    """The settings of every camera's images. Those under `cameras` overrule them for the camera that is named."""

    cameras: dict[str, CameraStreams] = Field(default_factory=dict)

    def of(self, camera: str) -> CameraStreams:
        """Return the settings that hold for this camera."""
        own = self.cameras.get(camera, CameraStreams())
        return self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})

    def with_clock_offsets(self, offsets: Mapping[str, float]) -> Self:
        """Return these settings with other clock offsets, in seconds by camera."""
        cameras = dict(self.cameras)
        for camera, offset in offsets.items():
            cameras[camera] = self.of(camera).model_copy(update={"clock_offset": offset})
        return self.model_copy(update={"cameras": cameras})
