"""The topics, types and frames of realsense2_camera, and our own."""

from dataclasses import dataclass
from typing import Self

TF = "/tf"
TF_STATIC = "/tf_static"
JOINT_STATES = "/joint_states"
CELL = "/bidcd/cell"
CAMERA_SETTINGS = "/bidcd/camera_settings"
DEPTH_UNIT = "/bidcd/depth_unit"  # metres, from a bag of RealSense Viewer

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_TYPE = "sensor_msgs/msg/CompressedImage"
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
JOINTS_TYPE = "sensor_msgs/msg/JointState"
TF_TYPE = "tf2_msgs/msg/TFMessage"
STRING_TYPE = "std_msgs/msg/String"
FLOAT_TYPE = "std_msgs/msg/Float32"
EXTRINSICS_TYPE = "realsense2_camera_msgs/msg/Extrinsics"
ROS1_EXTRINSICS_TYPE = "realsense2_camera/msg/Extrinsics"

COLOUR = "color/image_raw"
COLOUR_INFO = "color/camera_info"
DEPTH = "aligned_depth_to_color/image_raw"
DEPTH_INFO = "aligned_depth_to_color/camera_info"
UNALIGNED_DEPTH_INFO = "depth/camera_info"
EXTRINSICS = "extrinsics/depth_to_color"


@dataclass(frozen=True)
class CameraTopics:
    """The topics of one realsense2_camera node."""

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

    @property
    def unaligned_depth_info(self) -> str:
        return f"{self.namespace}/{UNALIGNED_DEPTH_INFO}"

    @property
    def types(self) -> dict[str, str]:
        """The message type of each topic that makes up a frame."""
        return {
            self.colour: IMAGE_TYPE,
            self.depth: IMAGE_TYPE,
            self.colour_info: INFO_TYPE,
            self.depth_info: INFO_TYPE,
        }


def optical_frame(camera: str) -> str:
    return f"{camera}_color_optical_frame"


def link_frame(camera: str) -> str:
    """Name the root of the driver's tf frames."""
    return f"{camera}_link"
