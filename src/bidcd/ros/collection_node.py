"""What the nodes of collection share."""

import logging
from collections.abc import Callable
from typing import Any

from rclpy.client import Client
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from bidcd.capture.live_transforms import LiveTransforms
from bidcd.capture.network import CellNetwork
from bidcd.capture.sensors import Sensors
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.config.collection import CollectOptions
from bidcd.errors import BidcdError
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.ros.joint_states import listen_to_arm
from bidcd.ros.parameters import declare_settings

NAMESPACE = "/bidcd"  # inside the cell's own, if it has one
ROBOT_DESCRIPTION = "/robot_description"
# These are relative to the nodes' namespace.
PLANNER_STATE = "planner/state"
OPEN_SCENE = "recorder/scene"
SIMULATION = "sim_cameras/world"

MESSAGE_TYPES = {
    topics.IMAGE_TYPE: Image,
    topics.INFO_TYPE: CameraInfo,
    topics.JOINTS_TYPE: JointState,
    topics.STRING_TYPE: String,
    topics.TF_TYPE: TFMessage,
}


class CollectionNode(Node):
    """A node whose parameters are the fields of CollectOptions, and whose log also carries the core's."""

    def __init__(self, name: str) -> None:
        super().__init__(name, namespace=NAMESPACE)
        self.options = declare_settings(self, CollectOptions)
        self.network = network_of(self)
        self.cell = self.options.load_cell()
        core = logging.getLogger("bidcd")
        core.setLevel(logging.INFO)
        core.addHandler(_RosHandler(self))


def network_of(node: Node) -> CellNetwork:
    """Find the cell's clock, and its namespace, which is the node's without our own at the end."""
    namespace = node.get_namespace().rstrip("/").removesuffix(NAMESPACE)
    if not node.get_parameter("use_sim_time").value:
        return CellNetwork(namespace)
    return CellNetwork(namespace, lambda: int(node.get_clock().now().nanoseconds))


class _RosHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line.
        if record.levelno >= logging.ERROR:
            self._logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def listen_to_tf(node: Node, tf: LiveTransforms) -> None:
    """Feed `tf` from /tf and /tf_static. As for any listener, a launch file may remap them into a namespace."""
    node.create_subscription(TFMessage, topics.TF, tf.add_moving, qos.best_effort(20), raw=True)
    node.create_subscription(TFMessage, topics.TF_STATIC, tf.add_static, qos.latched(100), raw=True)


def listen_to_all(node: Node, sensors: Sensors) -> None:
    listen_to_arm(node, sensors.arm)
    listen_to_tf(node, sensors.tf)
    for stream in (stream for camera in sensors.cameras for stream in camera.streams):
        node.create_subscription(MESSAGE_TYPES[stream.type], stream.topic, stream.add, qos.reliable(4), raw=True)


def call(client: Client, request: Any, timeout: float, called_off: Callable[[], bool]) -> Any:
    """Call a service and wait for its answer, from a thread other than the executor's."""

    def offered() -> None:
        if not client.service_is_ready():
            raise NotReadyError(f"Nothing offers {client.srv_name}. Is its node running?")

    def answer() -> Any:
        if future.done():
            return future.result()
        if not client.service_is_ready():
            raise BidcdError(f"The node behind {client.srv_name} died before it answered.")
        raise NotReadyError(f"{client.srv_name} did not answer in {timeout:.0f} s.")

    patiently(offered, timeout, called_off)
    future = client.call_async(request)
    return patiently(answer, timeout, called_off)
