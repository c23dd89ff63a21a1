"""The preview node: shows the open scene's surface in RViz, as it builds up view by view."""

import logging
from pathlib import Path

from std_msgs.msg import String
from visualization_msgs.msg import Marker

from bidcd.bags.bag import Bag
from bidcd.capture.scene_bags import SceneBag
from bidcd.errors import BidcdError
from bidcd.groundtruth.preview import Preview
from bidcd.ros import qos
from bidcd.ros.collection_node import OPEN_SCENE, CollectionNode
from bidcd.ros.running import make_way_for_the_arm, run_node
from bidcd.ros.scene_display import FINAL_MESH, mesh_marker
from bidcd.ros.timers import every

PERIOD = 0.5  # seconds

log = logging.getLogger("bidcd.ros.preview")


class PreviewNode(CollectionNode):
    """It reads stored views from the disk, at the lowest priority, so nothing ever waits for it."""

    def __init__(self) -> None:
        super().__init__("preview")
        make_way_for_the_arm()
        self._scene: SceneBag | None = None
        self._preview, self._views_shown = Preview(self.cell.workspace), 0
        self._surface = self.create_publisher(Marker, "~/surface", qos.latched())
        self.create_subscription(String, OPEN_SCENE, self._on_scene, qos.latched())
        self.create_subscription(Marker, FINAL_MESH, self._on_final_mesh, qos.latched(), raw=True)
        every(self, PERIOD, self._catch_up)

    def _on_scene(self, path: String) -> None:
        if (scene := SceneBag(Path(path.data))) != self._scene:
            self._scene, self._preview, self._views_shown = scene, Preview(self.cell.workspace), 0
            self._surface.publish(Marker(action=Marker.DELETEALL))

    def _on_final_mesh(self, cdr: bytes) -> None:
        """Ground truth takes the preview's place, unless the next scene has begun."""
        if self._scene is None or self._scene.is_finished:
            self._scene = None
            self._surface.publish(cdr)

    def _catch_up(self) -> None:
        try:
            if self._scene and (new_files := self._scene.view_files[self._views_shown :]):
                self._views_shown += len(new_files)
                self._show(new_files)
        except (BidcdError, OSError) as error:  # later views can still be shown
            log.warning("The preview lacks a view. %s", error)

    def _show(self, view_files: list[Path]) -> None:
        for path in view_files:
            for frame in Bag(path, self.cell.base_frame):
                self._preview.add(frame.corrected(self.cell.depth_correction(frame.camera)))
        mesh, colours = self._preview.surface()
        if len(mesh.triangles):
            self._surface.publish(mesh_marker(str(self.cell.base_frame), mesh, colours))


def main() -> None:
    run_node(PreviewNode)


if __name__ == "__main__":
    main()
