"""The completion node's subscriptions and publishers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from tf2_msgs.msg import TFMessage

from bidcd.completion import Completion
from bidcd.depth_units import depth_to_units
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import depth_imager_pose
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transform_tree import TransformTree
from bidcd.messages import decoding, encoding, topics
from bidcd.ros import qos

QUEUE = 2


class CameraSubscription:
    """Reliable, which loses no large images, unless a publisher offers only best effort and would not connect."""

    def __init__(self, node: Node, kind: Any, topic: str, receive: Callable[[bytes], None]) -> None:
        self._node, self._kind, self._topic, self._receive = node, kind, topic, receive
        self._subscription = self._subscribe(reliable=True)
        self.name: str = self._subscription.topic_name
        node.create_timer(0.5, self._follow_publishers)

    def _subscribe(self, *, reliable: bool) -> Any:
        self._is_reliable = reliable
        profile = (qos.reliable if reliable else qos.best_effort)(QUEUE)
        return self._node.create_subscription(self._kind, self._topic, self._receive, profile, raw=True)

    def _follow_publishers(self) -> None:
        offers = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self.name)}
        if (reliable := ReliabilityPolicy.BEST_EFFORT not in offers) != self._is_reliable:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(reliable=reliable)


class DriverFrames:
    """Listens to /tf_static, for where the driver has its depth imager. Use it from the executor's thread only."""

    def __init__(self, node: Node) -> None:
        self._tree, self._logger = TransformTree(), node.get_logger()
        node.create_subscription(TFMessage, topics.TF_STATIC, self._add, qos.latched(100))

    def colour_from_depth(self, aligned_image: Any) -> Transform | None:
        return depth_imager_pose(self._tree, decoding.frame_name(aligned_image.header.frame_id))

    def _add(self, message: Any) -> None:
        for link in message.transforms:
            try:
                decoding.add_transform(self._tree, link, static=True)
            except BidcdError as error:  # another node's fault must not stop completion
                self._logger.warning(f"Ignored a static transform to '{link.child_frame_id}'. {error}")


class Outputs:
    """A message is only made when its topic has a subscriber."""

    def __init__(self, node: Node) -> None:
        kinds = {"camera_info": CameraInfo, "points": PointCloud2}
        self._publishers = {
            name: node.create_publisher(kinds.get(name, Image), f"completed/{name}", qos.reliable(QUEUE))
            for name in ("camera_info", "image_raw", "confidence", "mask", "image_mm", "points")
        }

    def publish(self, frame: Frame, completion: Completion, min_confidence: float, header: Any, info: Any) -> None:
        depth = completion.trusted(min_confidence)

        def image(pixels: Array, kind: str) -> bytes:
            return encoding.image_message("", header.frame_id, frame.stamp_ns or 0, pixels, kind).cdr

        def cloud() -> bytes:
            xyz = frame.intrinsics.rays[:1, :, 0] * depth, frame.intrinsics.rays[:, :1, 1] * depth, depth
            return encoding.cloud_message("", header.frame_id, frame.stamp_ns or 0, xyz, frame.rgb).cdr

        makers: dict[str, Callable[[], Any]] = {
            "camera_info": lambda: bytes(encoding.TYPES.serialize_cdr(replace(info, header=header), topics.INFO_TYPE)),
            "image_raw": lambda: image(depth, "32FC1"),
            "confidence": lambda: image(completion.confidence, "32FC1"),
            "mask": lambda: image(completion.source * (depth > 0), "mono8"),
            "image_mm": lambda: image(depth_to_units(depth, mm_per_unit=1.0), "16UC1"),
            "points": cloud,
        }
        for name, publisher in self._publishers.items():
            if publisher.get_subscription_count():
                publisher.publish(makers[name]())
