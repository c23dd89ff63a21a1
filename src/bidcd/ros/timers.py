"""Timers on the computer's own clock. Those of a node with use_sim_time stop whenever /clock does."""

from collections.abc import Callable

from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer


def every(node: Node, seconds: float, callback: Callable[[], None], group: CallbackGroup | None = None) -> Timer:
    return node.create_timer(seconds, callback, group, Clock(clock_type=ClockType.STEADY_TIME))
