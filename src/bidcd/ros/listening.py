"""Listening to a running cell for a moment, for `bidcd doctor`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy

from bidcd.capture.senses import Senses
from bidcd.config.cell import Cell
from bidcd.ros.collection_node import listen_to_all

SECONDS = 5.0


@contextmanager
def listened_to(cell: Cell) -> Iterator[Senses]:
    rclpy.init(args=[])
    try:
        node, senses = rclpy.create_node("_bidcd_doctor"), Senses(cell)
        listen_to_all(node, senses)
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.1)
        yield senses
    finally:
        rclpy.try_shutdown()
