"""A node's health, on /diagnostics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node

from bidcd.capture.network import NO_CLOCK
from bidcd.ros import qos
from bidcd.ros.timers import every


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Health:
    level: Level
    message: str
    values: Mapping[str, object] = field(default_factory=dict)

    def to_status(self, name: str) -> DiagnosticStatus:
        values = [KeyValue(key=key, value=str(value)) for key, value in self.values.items()]
        return DiagnosticStatus(
            level=bytes([self.level]), name=name, message=self.message, hardware_id="bidcd", values=values
        )


class Diagnostics:
    """Publishes what `check` returns, once a second, under the node's full name."""

    def __init__(self, node: Node, check: Callable[[], Health]) -> None:
        self._node, self._check = node, check
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.reliable())
        every(node, 1.0, self.publish, MutuallyExclusiveCallbackGroup())

    def publish(self) -> None:
        now, health = self._node.get_clock().now(), self._check()
        if not now.nanoseconds:
            health = Health(Level.WARN, NO_CLOCK)
        message = DiagnosticArray(status=[health.to_status(self._node.get_fully_qualified_name())])
        message.header.stamp = now.to_msg()
        self._publisher.publish(message)
