"""A node's `main`: Ctrl-C and SIGTERM end it with status 0, a failure with its message and status 1."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from bidcd.errors import BidcdError

AnyNode = TypeVar("AnyNode", bound=Node)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
MAX_BACKGROUND_CORES = 4


class Finished(Exception):  # noqa: N818
    """Raise this in a callback to end the node with status 0."""


def make_way_for_the_arm() -> None:
    """Load can trip an arm's 1 kHz loop. So take the lowest priority and half the cores, as every job then will."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-min(max(len(cores) // 2, 1), MAX_BACKGROUND_CORES) :])
    os.nice(19)


def run_node(
    make_node: Callable[[], AnyNode],
    make_executor: Callable[[], Executor] = SingleThreadedExecutor,
    verdict: Callable[[AnyNode], None] = lambda node: None,
) -> None:
    """Spin the node. A signal never interrupts a callback, and ROS still works in `destroy_node`, which is
    therefore the place to clean up. A BidcdError is a failure: from the constructor, from a callback, or from
    `verdict`, which is asked at the end."""
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor = None, make_executor()
    try:
        node = make_node()
        executor.add_node(node)
        with suppress(Finished):
            while not stop.is_set():
                executor.spin_once(timeout_sec=0.2)
        verdict(node)
    except (BidcdError, OSError) as error:
        (node.get_logger() if node else get_logger("bidcd")).fatal(str(error))
        sys.exit(1)
    finally:
        executor.shutdown()
        if node:
            node.destroy_node()
        rclpy.try_shutdown()
