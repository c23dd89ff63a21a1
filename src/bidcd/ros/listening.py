"""Listening to a running cell for a moment, for `bidcd doctor`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy

from bidcd.capture.network import CellNetwork, tf_remappings
from bidcd.capture.sensors import Sensors
from bidcd.config.cell import Cell
from bidcd.config.graph import GraphOptions
from bidcd.ros.collection_node import listen_to_all

FINDING_TIME = 10.0
LISTENING_TIME = 2.0


@contextmanager
def listened_to(cell: Cell, options: GraphOptions) -> Iterator[Sensors]:
    remappings = [f"{topic}:={remapped}" for topic, remapped in tf_remappings(options)]
    rclpy.init(args=["--ros-args", *(word for rule in remappings for word in ("--remap", rule))])
    try:
        node, sensors = rclpy.create_node("_bidcd_doctor"), Sensors(cell, CellNetwork(options.namespace))
        listen_to_all(node, sensors)
        streams = [stream for camera in sensors.cameras for stream in camera.streams]
        deadline = time.monotonic() + FINDING_TIME
        while time.monotonic() < deadline + LISTENING_TIME:
            rclpy.spin_once(node, timeout_sec=0.1)
            is_streaming = sensors.arm.streams and all(stream.messages for stream in streams)
            # A latched message can come seconds after the streams.
            if is_streaming and len(sensors.tf.mounts(cell)) == len(cell.cameras):
                deadline = min(deadline, time.monotonic())
        yield sensors
    finally:
        rclpy.try_shutdown()
