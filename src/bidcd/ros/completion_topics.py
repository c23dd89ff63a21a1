"""The completion node's subscriptions and publishers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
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
from bidcd.ros.timers import every

QUEUE = 2


class CameraSubscription:
    """Reliable, which loses no large images, unless a publisher offers only best effort and would not connect."""

    def __init__(self, node: Node, kind: Any, topic: str, receive: Callable[[bytes], None]) -> None:
        self._node, self._kind, self._topic, self._receive = node, kind, topic, receive
        self._subscription = self._subscribe(reliable=True)
        self.name: str = self._subscription.topic_name
        self._timer = every(node, 0.5, self._follow_publishers)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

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
    """Listens for where the driver has its depth imager. Use it from the executor's thread only.

    A camera in a cell's namespace publishes that on the cell's tf_static, so the nearest one to have it counts.
    """

    def __init__(self, node: Node, depth_topic: str) -> None:
        self._node = node
        camera = PurePosixPath(depth_topic.partition(topics.DEPTH)[0])
        static_topics = [str(namespace / topics.TF_STATIC.lstrip("/")) for namespace in (camera, *camera.parents)]
        self._trees = [TransformTree() for _ in static_topics]
        self._subscriptions = [
            node.create_subscription(TFMessage, topic, partial(self._add, tree), qos.latched(100))
            for topic, tree in zip(static_topics, self._trees, strict=True)
        ]

    def colour_from_depth(self, aligned_image: Any) -> Transform | None:
        frame = decoding.frame_name(aligned_image.header.frame_id)
        poses = (depth_imager_pose(tree, frame) for tree in self._trees)
        return next((pose for pose in poses if pose is not None), None)

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _add(self, tree: TransformTree, message: Any) -> None:
        for link in message.transforms:
            try:
                decoding.add_transform(tree, link, static=True)
            except BidcdError as error:  # another node's fault must not stop completion
                self._node.get_logger().warning(f"Ignored a static transform to '{link.child_frame_id}'. {error}")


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
