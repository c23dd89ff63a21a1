"""Ask for one completed frame, choose a grasp from above, and write Contact-GraspNet's input. Needs no bidcd.

    python3 grasp_client.py /camera/wrist_a --base-frame panda_link0 -o scene.npz

It moves nothing: it prints the grasp, as the pose of a gripper with z pointing down and fingers closing along y.
"""

import argparse
import sys
import time
from collections import deque

import numpy as np
import rclpy
import tf2_ros
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

TIMEOUT_S = 30.0
TF_HISTORY_S = 4 * TIMEOUT_S  # a frame's pose must still be there when a busy computer has completed it
MIN_PIXELS = 1000  # with trusted depth
STRAY_PIXELS = 200  # so many of the highest points may be noise
GRASP_RADIUS = 0.03  # metres around the highest point
GRASP_DEPTH = 0.01  # metres below it


class GraspClient(Node):
    def __init__(self, namespace):
        super().__init__("grasp_client", namespace=namespace)
        self.tf = tf2_ros.Buffer(Duration(seconds=TF_HISTORY_S))
        self.listener = tf2_ros.TransformListener(self.tf, self)
        self.trigger = self.create_client(Trigger, "completed/trigger")
        self.depths = deque(maxlen=10)
        self.infos = deque(maxlen=10)
        self.inputs = [  # rclpy refuses a built-in method as a callback
            self.create_subscription(Image, "completed/image_raw", lambda image: self.depths.append(image), 10),
            self.create_subscription(CameraInfo, "completed/camera_info", lambda info: self.infos.append(info), 10),
        ]

    def spin_until(self, result):
        """Return the first true value of `result()`, or None if there is none in time."""
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            if found := result():
                return found
            rclpy.spin_once(self, timeout_sec=0.05)
        return None

    def wait_for(self, what, result):
        return self.spin_until(result) or sys.exit(f"Gave up waiting for {what}.")

    def fresh_frame(self):
        """Return the depth and camera_info of a frame taken after this call. The trigger answers with its stamp."""
        self.wait_for(self.trigger.service_name, self.trigger.service_is_ready)
        self.wait_for("the node's topics", self.has_publishers)
        answer = self.wait_for("the trigger's answer", self.trigger.call_async(Trigger.Request()).result)
        if not answer.success:
            sys.exit(answer.message)
        seconds, nanoseconds = map(int, answer.message.split("."))
        stamp = Time(seconds=seconds, nanoseconds=nanoseconds).to_msg()

        def stamped(messages):
            return next((message for message in messages if message.header.stamp == stamp), None)

        depth = self.wait_for("depth", lambda: stamped(self.depths))
        info = self.wait_for("camera_info", lambda: stamped(self.infos))
        return depth, info

    def has_publishers(self):
        return all(self.count_publishers(subscription.topic_name) for subscription in self.inputs)

    def base_from_camera(self, base_frame, camera_frame, moment):
        """Look the camera's 4×4 pose up. tf usually reaches an image's stamp a little after the image arrives."""
        self.spin_until(lambda: self.tf.can_transform(base_frame, camera_frame, moment))
        try:
            transform = self.tf.lookup_transform(base_frame, camera_frame, moment).transform
        except tf2_ros.TransformException as error:
            sys.exit(f"Gave up waiting for tf from {base_frame} to {camera_frame}: {error}")
        position, turn = transform.translation, transform.rotation
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        matrix[:3, 3] = position.x, position.y, position.z
        return matrix


def points_in_base(depth, camera_matrix, base_from_camera):
    """Turn depth in metres, with NaN where it is not trusted, into (N, 3) points."""
    rows, columns = np.nonzero(np.isfinite(depth))
    rays = np.linalg.inv(camera_matrix) @ np.stack([columns, rows, np.ones(len(rows))])
    in_camera = (rays * depth[rows, columns]).T
    return in_camera @ base_from_camera[:3, :3].T + base_from_camera[:3, 3]


def grasp_from_above(points):
    """Return a position just below the highest surface, and a quaternion that closes across its narrow side."""
    if len(points) < MIN_PIXELS:
        sys.exit("The frame has almost no trusted depth.")
    top = points[np.argsort(points[:, 2])[-STRAY_PIXELS]]
    height = top[2] - GRASP_DEPTH
    is_near_top = np.linalg.norm(points[:, :2] - top[:2], axis=1) < GRASP_RADIUS
    footprint = points[is_near_top & (points[:, 2] > height), :2]
    _, axes = np.linalg.eigh(np.cov(footprint.T))
    long_side = axes[:, -1]
    yaw = np.arctan2(long_side[1], long_side[0])
    position = np.array([*footprint.mean(axis=0), height])
    return position, Rotation.from_euler("xyz", [np.pi, 0, yaw]).as_quat()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("namespace", nargs="?", default="/camera/camera")
    parser.add_argument("--base-frame", default="panda_link0")
    parser.add_argument("-o", "--output", help="a .npz file for Contact-GraspNet's --np_path")
    arguments = parser.parse_args()
    rclpy.init()
    client = GraspClient(arguments.namespace)

    # A frame that was taken before our first transforms arrived would never get a pose, so wait for those first.
    image, _ = client.fresh_frame()
    camera_frame = image.header.frame_id
    client.base_from_camera(arguments.base_frame, camera_frame, Time())

    image, info = client.fresh_frame()
    base_from_camera = client.base_from_camera(arguments.base_frame, camera_frame, Time.from_msg(image.header.stamp))
    depth = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
    camera_matrix = info.k.reshape(3, 3)
    if arguments.output:
        np.savez(arguments.output, depth=np.nan_to_num(depth), K=camera_matrix)
    position, quaternion = grasp_from_above(points_in_base(depth, camera_matrix, base_from_camera))
    print(f"Grasp in {arguments.base_frame}: xyz {np.round(position, 4)}, xyzw {np.round(quaternion, 4)}")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
