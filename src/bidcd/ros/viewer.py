"""Shows a stored scene: its mesh and cameras, and each frame in turn."""

import itertools
import time
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.pictures import depth_range, paint_depth
from bidcd.ros import qos
from bidcd.ros.running import run_node
from bidcd.ros.scene_display import PREFIX, SceneDisplay, base_frame_of
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, Layer

CAMERA_FRAME = "bidcd_scene_camera"
SECONDS_PER_FRAME = 1.5


def open_fused_scene(path: str) -> SceneFolder:
    folder = Path(path).expanduser()
    if not (folder / MESH_FILE).is_file():
        raise BidcdError(f"{folder} has no {MESH_FILE}. Give a scene folder from `bidcd gt` or the fusion node.")
    return SceneFolder(folder)


class ViewerNode(Node):
    def __init__(self) -> None:
        super().__init__("viewer", namespace="/bidcd")
        self._scene = open_fused_scene(self.declare_parameter("scene", "").value)
        self._ids = itertools.cycle(self._scene.ids)
        self._tf = self.create_publisher(TFMessage, topics.TF, qos.reliable())
        self._images = {
            layer: self.create_publisher(Image, f"{PREFIX}/{layer}", qos.reliable(1))
            for layer in (Layer.RGB, Layer.DEPTH, Layer.DEPTH_GT)
        }
        SceneDisplay(self).show(self._scene)
        self.create_timer(SECONDS_PER_FRAME, self._show_next)

    def _show_next(self) -> None:
        frame, stamp_ns = self._scene.frame(next(self._ids)), time.time_ns()
        link = base_frame_of(self._scene), CAMERA_FRAME, frame.pose
        self._tf.publish(encoding.tf_message(topics.TF, stamp_ns, [link]).cdr)
        ground_truth = self._scene.read(Layer.DEPTH_GT, frame.id)
        depths = (paint_depth(depth, *depth_range(ground_truth)) for depth in (frame.depth, ground_truth))
        for publisher, picture in zip(self._images.values(), (frame.rgb, *depths), strict=True):
            publisher.publish(encoding.image_message(publisher.topic_name, CAMERA_FRAME, stamp_ns, picture, "rgb8").cdr)


def main() -> None:
    run_node(ViewerNode)


if __name__ == "__main__":
    main()
