"""One RGB-D frame, as every part of bidcd passes it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection

READING = "reading"  # the stream that holds depth as it was stored


@dataclass(frozen=True, eq=False)
class Frame:
    """Colour, and depth aligned to it, from one camera at one stop.

    `depth` is in metres, with `depth_correction` already applied. `reading` is the depth as the camera gave it.
    `base_from_camera` is the pose of the colour optical frame.
    """

    id: int
    rgb: Rgb
    depth: Depth
    intrinsics: Intrinsics
    base_from_camera: Transform | None = None
    camera: str = "camera"
    stamp_ns: int | None = None
    depth_correction: DepthCorrection = NO_CORRECTION
    streams: Mapping[str, Array] = field(default_factory=dict)  # further images by name, such as an infrared pair

    def __post_init__(self) -> None:
        shapes = self.rgb.shape[:2], self.depth.shape, self.intrinsics.shape
        if len(set(shapes)) > 1:
            colour, depth, calibrated = (f"{shape[1]}×{shape[0]}" for shape in shapes)
            raise BidcdError(
                f"Frame {self.id}: colour is {colour}, depth {depth} and the intrinsics are for {calibrated}. "
                "Depth must be aligned to colour."
            )

    @property
    def reading(self) -> Depth:
        """Depth as it was stored, before any correction."""
        return self.streams.get(READING, self.depth)

    def corrected(self, correction: DepthCorrection) -> Self:
        """Return this frame with `correction` applied to its reading, in place of any earlier one."""
        if correction == self.depth_correction:
            return self
        depth = correction.apply(self.reading, self.intrinsics)
        streams = {**self.streams, READING: self.reading}
        return replace(self, depth=depth, depth_correction=correction, streams=streams)

    def with_depth(self, depth: Depth) -> Self:
        """Return this frame with other depth, which needs no correction."""
        streams = {name: image for name, image in self.streams.items() if name != READING}
        return replace(self, depth=depth, depth_correction=NO_CORRECTION, streams=streams)

    @property
    def pose(self) -> Transform:
        """The same as `base_from_camera`, but it raises an error if the frame has none."""
        if self.base_from_camera is None:
            raise BidcdError(
                f"Frame {self.id} has no camera pose. A scene folder needs cam_R_w2c and cam_t_w2c in "
                "scene_camera.json; a bag needs /tf or /tf_static."
            )
        return self.base_from_camera
