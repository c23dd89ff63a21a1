"""Shows a stored scene: its mesh and cameras, and each frame in turn."""

import itertools
from pathlib import Path

from pydantic import Field
from rclpy.node import Node
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.pictures import depth_range, paint_depth
from bidcd.ros import qos
from bidcd.ros.collection_node import NAMESPACE
from bidcd.ros.parameters import declare_settings
from bidcd.ros.running import run_node
from bidcd.ros.scene_display import PREFIX, SceneDisplay, base_frame_of
from bidcd.ros.timers import every
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, Layer

CAMERA_FRAME = "bidcd_scene_camera"
SECONDS_PER_FRAME = 1.5


class ViewerOptions(Settings):
    scene: str = Field("", description="A scene folder from `bidcd gt` or the fusion node.")


def open_fused_scene(path: str) -> SceneFolder:
    if not path:
        raise BidcdError("Give scene:=FOLDER, a scene folder from `bidcd gt` or the fusion node.")
    folder = Path(path).expanduser()
    if not (folder / MESH_FILE).is_file():
        raise BidcdError(f"{folder} has no {MESH_FILE}. Give a scene folder from `bidcd gt` or the fusion node.")
    return SceneFolder(folder)


class ViewerNode(Node):
    def __init__(self) -> None:
        super().__init__("viewer", namespace=NAMESPACE)
        self._scene = open_fused_scene(declare_settings(self, ViewerOptions).scene)
        self._ids = itertools.cycle(self._scene.ids)
        self._tf = self.create_publisher(TFMessage, topics.TF, qos.reliable())
        self._images = {
            layer: self.create_publisher(Image, f"{PREFIX}/{layer}", qos.reliable(1))
            for layer in (Layer.RGB, Layer.DEPTH, Layer.DEPTH_GT)
        }
        SceneDisplay(self).show(self._scene)
        every(self, SECONDS_PER_FRAME, self._show_next)

    def _show_next(self) -> None:
        frame, stamp_ns = self._scene.frame(next(self._ids)), self.get_clock().now().nanoseconds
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
