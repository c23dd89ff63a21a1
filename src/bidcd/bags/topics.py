"""The topics, types and frames of realsense2_camera, and our own."""

from dataclasses import dataclass
from typing import Self

TF = "/tf"
TF_STATIC = "/tf_static"
CELL = "/bidcd/cell"

IMAGE_TYPE = "sensor_msgs/msg/Image"
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TF_TYPE = "tf2_msgs/msg/TFMessage"
STRING_TYPE = "std_msgs/msg/String"

COLOUR = "color/image_raw"
COLOUR_INFO = "color/camera_info"
DEPTH = "aligned_depth_to_color/image_raw"
DEPTH_INFO = "aligned_depth_to_color/camera_info"


@dataclass(frozen=True)
class CameraTopics:
    namespace: str

    @classmethod
    def of(cls, camera: str) -> Self:
        return cls(f"/camera/{camera}")

    @property
    def colour(self) -> str:
        return f"{self.namespace}/{COLOUR}"

    @property
    def colour_info(self) -> str:
        return f"{self.namespace}/{COLOUR_INFO}"

    @property
    def depth(self) -> str:
        return f"{self.namespace}/{DEPTH}"

    @property
    def depth_info(self) -> str:
        return f"{self.namespace}/{DEPTH_INFO}"


def optical_frame(camera: str) -> str:
    return f"{camera}_color_optical_frame"
