"""The live node from topic to topic: a camera at 30 Hz on the same cores, and a subscriber.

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

import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from bidcd.messages import encoding, topics
from bidcd.messages.decoding import stamp_ns
from bidcd.ros import qos
from bidcd.ros.environment import large_images
from bidcd.sim.simulation import SimOptions, Simulation

RATE_HZ, WARM_UP_S = 30, 3
STAMP_START, STAMP_END = 4, 12  # bytes of a serialised message that has a header


def publish(node, frame, profile, stop):
    """Publish a frame again and again. It is serialised once, since a driver in C++ would take little of the cores."""
    names = topics.CameraTopics.of(frame.camera)
    kinds = {names.colour: Image, names.depth: Image, names.depth_info: CameraInfo}
    messages = {message.topic: memoryview(message.cdr) for message in encoding.camera_messages(frame, 0)}
    publishers = {topic: node.create_publisher(kind, topic, profile) for topic, kind in kinds.items()}
    while not stop.wait(-time.monotonic() % (1 / RATE_HZ)):
        stamp = np.array(divmod(time.time_ns(), 10**9), "<u4").tobytes()
        for topic, publisher in publishers.items():
            cdr = messages[topic]
            publisher.publish(b"".join([cdr[:STAMP_START], stamp, cdr[STAMP_END:]]))


def resident_mb(process):
    resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Camera:
    """A simulated camera, its completion node, and when each result arrived."""

    def __init__(self, node, frame, arguments, stop):
        namespace = topics.CameraTopics.of(frame.camera).namespace
        self.arrivals = []  # the time, the latency and the node's memory
        node.create_subscription(Image, f"{namespace}/completed/image_raw", self.receive, qos.reliable(), raw=True)
        if arguments.points:
            node.create_subscription(PointCloud2, f"{namespace}/completed/points", len, qos.reliable(1), raw=True)
        options = ["--ros-args", "-r", f"__ns:={namespace}", "-p", f"model:={arguments.model}"]
        self.process = subprocess.Popen([sys.executable, "-m", "bidcd.ros.completion", *options])
        profile = qos.best_effort() if arguments.best_effort else qos.reliable()
        self.thread = threading.Thread(target=publish, args=(node, frame, profile, stop))
        self.thread.start()

    def receive(self, cdr):
        now = time.time_ns()
        taken = stamp_ns(encoding.TYPES.deserialize_cdr(cdr, topics.IMAGE_TYPE))
        self.arrivals.append((now, now - taken, resident_mb(self.process)))

    def report(self, since_ns):
        times, latency, resident = np.transpose([row for row in self.arrivals if row[0] > since_ns])
        median, p95 = np.percentile(latency / 1e6, (50, 95))
        rate = (len(times) - 1) / np.ptp(times) * 1e9
        print(f"{rate:.1f} Hz; latency {median:.0f} ms, 95th percentile {p95:.0f} ms")
        tenths = np.array_split(resident, 10)
        print("Resident MB, by tenth of the run:", *(f"{np.median(part):.0f}" for part in tenths))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--width", type=int, default=1280)
    parser.add_argument("--cameras", type=int, choices=(1, 2), default=1, help="each with a node of its own")
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("--points", action="store_true", help="also subscribe to the cloud")
    parser.add_argument("--model", default="nlspn-fast")
    arguments = parser.parse_args()
    os.environ.update(large_images(), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    os.environ.setdefault("ROS_DOMAIN_ID", "81")
    view = Simulation(1000, SimOptions(views=1, layout="bin", width=arguments.width)).view(0)

    rclpy.init()
    node, stop = rclpy.create_node("bench"), threading.Event()
    cameras = [Camera(node, one.frame, arguments, stop) for one in view.frames[: arguments.cameras]]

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
