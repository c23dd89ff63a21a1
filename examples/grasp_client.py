"""Ask for one completed frame, choose a grasp from above, and write Contact-GraspNet's input. Needs no bidcd.

    python3 grasp_client.py /camera/camera --base-frame panda_link0 -o scene.npz

It moves nothing: it prints the grasp, as the pose of a gripper with z pointing down and fingers closing along y.
"""

import argparse
import sys
import time
from collections import deque

import numpy as np
import rclpy
import tf2_ros
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

TIMEOUT_S = 30.0
GRASP_RADIUS = 0.03
GRASP_DEPTH = 0.01


class GraspClient(Node):
    def __init__(self, namespace):
        super().__init__("grasp_client", namespace=namespace)
        self.tf = tf2_ros.Buffer()
        self.listener = tf2_ros.TransformListener(self.tf, self)
        self.trigger = self.create_client(Trigger, "completed/trigger")
        self.depths, self.infos = deque(maxlen=10), deque(maxlen=10)
        self.inputs = [  # rclpy refuses a built-in method as a callback
            self.create_subscription(Image, "completed/image_raw", lambda image: self.depths.append(image), 10),
            self.create_subscription(CameraInfo, "completed/camera_info", lambda info: self.infos.append(info), 10),
        ]

    def wait_for(self, what, result):
        deadline = time.monotonic() + TIMEOUT_S
        while not (found := result()):
            if time.monotonic() > deadline:
                sys.exit(f"Gave up waiting for {what}.")
            rclpy.spin_once(self, timeout_sec=0.05)
        return found

    def fresh_frame(self):
        """Depth and camera_info of a frame taken after this call. The trigger answers with its stamp."""
        self.wait_for(self.trigger.service_name, self.trigger.service_is_ready)
        self.wait_for("the node's topics", lambda: all(self.count_publishers(s.topic_name) for s in self.inputs))
        answer = self.wait_for("the trigger's answer", self.trigger.call_async(Trigger.Request()).result)
        if not answer.success:
            sys.exit(answer.message)
        stamp = tuple(map(int, answer.message.split(".")))

        def stamped(messages):
            return next((m for m in messages if (m.header.stamp.sec, m.header.stamp.nanosec) == stamp), None)

        return self.wait_for("depth", lambda: stamped(self.depths)), self.wait_for("info", lambda: stamped(self.infos))

    def wait_for_tf(self, base_frame, camera_frame):
        """A frame that was taken before our first transforms arrived would never get a pose."""
        query = base_frame, camera_frame, Time()
        self.wait_for(f"tf from {base_frame} to {camera_frame}", lambda: self.tf.can_transform(*query))

    def base_from_camera(self, base_frame, header):
        """At the image's own stamp, which tf usually reaches a little later than the image arrives."""
        query = base_frame, header.frame_id, Time.from_msg(header.stamp)
        self.wait_for(f"tf from {base_frame} to {header.frame_id}", lambda: self.tf.can_transform(*query))
        transform = self.tf.lookup_transform(*query).transform
        position, turn = transform.translation, transform.rotation
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        matrix[:3, 3] = position.x, position.y, position.z
        return matrix


def grasp_from_above(depth, k, base_from_camera):
    """Just below the highest surface, closing across its narrow side: a position and a quaternion."""
    rows, columns = np.nonzero(np.isfinite(depth))
    if len(rows) < 1000:
        sys.exit("The frame has almost no trusted depth.")
    in_camera = np.linalg.inv(k) @ np.stack([columns, rows, np.ones(len(rows))]) * depth[rows, columns]
    points = in_camera.T @ base_from_camera[:3, :3].T + base_from_camera[:3, 3]
    top = points[np.argsort(points[:, 2])[-200]]  # not the very highest, which may be a stray pixel
    near = (np.linalg.norm(points[:, :2] - top[:2], axis=1) < GRASP_RADIUS) & (points[:, 2] > top[2] - GRASP_DEPTH)
    long_side = np.linalg.eigh(np.cov(points[near, :2].T))[1][:, -1]
    yaw = np.arctan2(long_side[1], long_side[0])
    position = np.array([*points[near, :2].mean(axis=0), top[2] - GRASP_DEPTH])
    return position, Rotation.from_euler("xyz", [np.pi, 0, yaw]).as_quat()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("namespace", nargs="?", default="/camera/camera")
    parser.add_argument("--base-frame", default="panda_link0")
    parser.add_argument("-o", "--output", help="a .npz file for Contact-GraspNet's --np_path")
    arguments = parser.parse_args()
    rclpy.init()
    client = GraspClient(arguments.namespace)
    client.wait_for_tf(arguments.base_frame, client.fresh_frame()[0].header.frame_id)
    image, info = client.fresh_frame()
    depth = np.frombuffer(image.data, np.float32).reshape(image.height, image.width)
    k = info.k.reshape(3, 3)
    if arguments.output:
        np.savez(arguments.output, depth=np.nan_to_num(depth), K=k)
    position, quaternion = grasp_from_above(depth, k, client.base_from_camera(arguments.base_frame, image.header))
    print(f"Grasp in {arguments.base_frame}: xyz {np.round(position, 4)}, xyzw {np.round(quaternion, 4)}")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
