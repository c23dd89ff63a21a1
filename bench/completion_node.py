"""Measure the completion node from topic to topic, with a 30 Hz camera and a subscriber on the same cores.

python bench/completion_node.py [--seconds 30] [--width 1280] [--cameras 2] [--best-effort] [--points] [--model M]
"""

import argparse
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from bidcd.messages import encoding, topics
from bidcd.messages.decoding import stamp_ns
from bidcd.ros import qos
from bidcd.ros.environment import large_images
from bidcd.sim.simulation import SimOptions, Simulation

RATE_HZ = 30
WARM_UP_S = 3
STAMP_START, STAMP_END = 4, 12  # where the stamp is among the bytes of a serialised message that has a header


class Arrival(NamedTuple):
    time_ns: int
    latency_ns: int
    resident_mb: float  # of the completion node


def publish(node, frame, profile, stop):
    """Publish a frame again and again. It is serialised once, since a driver in C++ would take little of the cores."""
    names = topics.CameraTopics.of(frame.camera)
    message_types = {names.colour: Image, names.depth: Image, names.depth_info: CameraInfo}
    publishers = {topic: node.create_publisher(kind, topic, profile) for topic, kind in message_types.items()}
    serialised = {message.topic: memoryview(message.cdr) for message in encoding.camera_messages(frame, 0)}
    while not stop.wait(seconds_to_next_frame()):
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        stamp = np.array([seconds, nanoseconds], "<u4").tobytes()
        for topic, publisher in publishers.items():
            cdr = serialised[topic]
            publisher.publish(b"".join([cdr[:STAMP_START], stamp, cdr[STAMP_END:]]))


def seconds_to_next_frame():
    period = 1 / RATE_HZ
    return period - time.monotonic() % period


def discard(cdr):
    """Take a message only so that the node has to make it."""


def resident_mb(process):
    resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class CameraPipeline:
    """A simulated camera, its completion node, and a subscriber that notes when each result arrives."""

    def __init__(self, node, frame, arguments, stop):
        namespace = topics.CameraTopics.of(frame.camera).namespace
        self.arrivals = []
        node.create_subscription(Image, f"{namespace}/completed/image_raw", self.receive, qos.reliable(), raw=True)
        if arguments.points:
            node.create_subscription(PointCloud2, f"{namespace}/completed/points", discard, qos.reliable(1), raw=True)
        options = ["--ros-args", "-r", f"__ns:={namespace}", "-p", f"model:={arguments.model}"]
        self.process = subprocess.Popen([sys.executable, "-m", "bidcd.ros.completion", *options])
        profile = qos.best_effort() if arguments.best_effort else qos.reliable()
        self.thread = threading.Thread(target=publish, args=(node, frame, profile, stop))
        self.thread.start()

    def receive(self, cdr):
        now_ns = time.time_ns()
        taken_ns = stamp_ns(encoding.TYPES.deserialize_cdr(cdr, topics.IMAGE_TYPE))
        self.arrivals.append(Arrival(now_ns, now_ns - taken_ns, resident_mb(self.process)))

    def report(self, since_ns):
        arrivals = [arrival for arrival in self.arrivals if arrival.time_ns > since_ns]
        seconds = (arrivals[-1].time_ns - arrivals[0].time_ns) / 1e9
        rate = (len(arrivals) - 1) / seconds
        median_ms, p95_ms = np.percentile([arrival.latency_ns / 1e6 for arrival in arrivals], (50, 95))
        print(f"{rate:.1f} Hz; latency {median_ms:.0f} ms, 95th percentile {p95_ms:.0f} ms")
        tenths = np.array_split([arrival.resident_mb for arrival in arrivals], 10)
        print("Resident MB, by tenth of the run:", *(f"{np.median(tenth):.0f}" for tenth in tenths))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--cameras", type=int, choices=(1, 2), default=1, help="each with a node of its own")
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("--points", action="store_true", help="also subscribe to the cloud")
    parser.add_argument("--model", default="nlspn-fast")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    os.environ.update(large_images(), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "81")
    view = Simulation(1000, SimOptions(views=1, layout="bin", width=arguments.width)).view(0)

    rclpy.init()
    node = rclpy.create_node("bench")
    stop = threading.Event()
    frames = [simulated.frame for simulated in view.frames[: arguments.cameras]]
    cameras = [CameraPipeline(node, frame, arguments, stop) for frame in frames]

    def spin_until(is_done):
        while not is_done():
            assert all(camera.process.poll() is None for camera in cameras), "a node has ended"
            rclpy.spin_once(node, timeout_sec=0.1)

    try:
        spin_until(lambda: all(camera.arrivals for camera in cameras))
        warm_ns = time.time_ns() + WARM_UP_S * 1e9
        spin_until(lambda: time.time_ns() > warm_ns + arguments.seconds * 1e9)
    finally:
        stop.set()
        for camera in cameras:
            camera.thread.join()
            camera.process.send_signal(signal.SIGINT)
            camera.process.wait()
    for camera in cameras:
        camera.report(warm_ns)


if __name__ == "__main__":
    main()
