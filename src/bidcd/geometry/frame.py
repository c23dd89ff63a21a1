from dataclasses import dataclass

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Rgb, Transform
from bidcd.geometry.camera import Intrinsics


@dataclass(frozen=True, eq=False)
class Frame:
    """Colour, and depth aligned to it, from one camera at one stop."""

    id: int
    rgb: Rgb
    depth: Depth
    intrinsics: Intrinsics
    base_from_camera: Transform | None = None
    camera: str = "camera"
    stamp_ns: int | None = None

    def __post_init__(self) -> None:
        shapes = self.rgb.shape[:2], self.depth.shape, self.intrinsics.shape
        if len(set(shapes)) > 1:
            colour, depth, calibrated = (f"{shape[1]}×{shape[0]}" for shape in shapes)
            raise BidcdError(
                f"Frame {self.id}: colour is {colour}, depth {depth} and the intrinsics are for {calibrated}. "
                "Depth must be aligned to colour."
            )

    @property
    def pose(self) -> Transform:
        """`base_from_camera`, for work that cannot do without it."""
        if self.base_from_camera is None:
            raise BidcdError(
                f"Frame {self.id} has no camera pose. A scene folder needs cam_R_w2c and cam_t_w2c in "
                "scene_camera.json; a bag needs /tf or /tf_static."
            )
        return self.base_from_camera
