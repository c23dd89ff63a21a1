"""An arm, tf and cameras that send one round of messages whenever the code under test polls."""

import time

import numpy as np

from bidcd.capture.sensors import Sensors
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy
from bidcd.messages import encoding, topics
from bidcd.sim.driver import driver_links, driver_messages


def depth_on_usb_2(message):
    """For `tamper`: the depth sensor of wrist_b alone has fallen back."""
    if message.topic != "/camera/wrist_b/depth/camera_info":
        return message
    fallback = Intrinsics(640, 480, 627, 627, 320, 240)
    return encoding.info_message(message.topic, "wrist_b_depth_optical_frame", message.stamp_ns, fallback)


class FakeFeeds:
    def __init__(self, cell):
        self.cell, self.sensors = cell, Sensors(cell)
        self.streams = {stream.topic: stream for camera in self.sensors.cameras for stream in camera.streams}
        self.intrinsics = Intrinsics(cell.recording.width, cell.recording.height, 200, 200, 80, 45)
        self.joints = np.array(cell.robot.park)
        self.colour = lambda camera: np.full((*self.intrinsics.shape, 3), 99, np.uint8)
        self.depth = lambda camera: np.full(self.intrinsics.shape, 0.4, np.float32)
        self.silent, self.clock_error, self.rounds = set(), {}, 0
        self.before_round = lambda: None
        self.tamper = lambda message: message
        self._late_tf = None
        for name in cell.cameras:
            self.sensors.tf.add_static(encoding.tf_message(topics.TF_STATIC, 0, driver_links(name)).cdr)

    @property
    def base_from_flange(self):
        return from_rpy((0.5, self.joints[0], 0.45), (np.pi, 0, 0))

    def poll(self):
        """Stands in for `called_off`."""
        self.rounds += 1
        self.before_round()
        now = time.time_ns()
        if "joints" not in self.silent:
            stamp_ns = now + int(1e9 * self.clock_error.get("joints", 0))
            self.sensors.arm.add(encoding.joints_message(stamp_ns, self.cell.robot.joints, self.joints).cdr)
        if self._late_tf and "tf" not in self.silent:
            self.sensors.tf.add_moving(self._late_tf.cdr)
        link = self.cell.base_frame, self.cell.robot.flange, self.base_from_flange
        self._late_tf = encoding.tf_message(topics.TF, now, [link])
        for name in set(self.cell.cameras) - self.silent:
            frame = Frame(0, self.colour(name), self.depth(name), self.intrinsics, camera=name)
            for message in driver_messages(frame, now + int(1e9 * self.clock_error.get(name, 0))):
                self.streams[message.topic].add(self.tamper(message).cdr)
        return False
