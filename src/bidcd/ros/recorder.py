"""The recorder node: stores a view when the planner asks, or in record-only mode whenever the arm rests."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import rclpy.task
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from bidcd.bags.writer import WriteMcap, write_with_rosbags
from bidcd.capture.arm import StoppedError
from bidcd.capture.recorder import Recorder
from bidcd.capture.scene_bags import BagsFolder
from bidcd.capture.sensors import Sensors
from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.ros import qos
from bidcd.ros.camera_control import CameraControl
from bidcd.ros.collection_node import CollectionNode, listen_to_all
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.running import run_node
from bidcd.ros.timers import every

log = logging.getLogger("bidcd.ros.recorder")


def installed_writer() -> WriteMcap:
    if find_spec("rosbag2_py") is None:
        return write_with_rosbags
    from bidcd.ros.rosbag2_writer import write_with_rosbag2

    return write_with_rosbag2


class RecorderNode(CollectionNode):
    """The executor only files messages. One worker does all that waits or writes, a job at a time."""

    def __init__(self) -> None:
        super().__init__("recorder")
        self._sensors, self._closing, self._error = Sensors(self.cell, self.network), False, ""
        # Jobs share an event until it is set, so a cancellation ends those before it and none after.
        self._cancel_pending = self._cancel_running = threading.Event()
        cameras, bags_folder = CameraControl(self, self._sensors, self._is_called_off), BagsFolder(self.options.bags)
        self._recorder = Recorder(
            self._sensors, cameras, bags_folder, self.options.views, installed_writer(), self._is_called_off
        )
        self._worker = ThreadPoolExecutor(1)
        listen_to_all(self, self._sensors)
        jobs: dict[str, Callable[[], object]] = {
            "new_scene": partial(self._recorder.open, resume=False),
            "resume_scene": partial(self._recorder.open, resume=True),
            "store_view": self._recorder.store,
            "finish_scene": self._recorder.finish,
        }
        for name, job in jobs.items():
            self.create_service(Trigger, f"~/{name}", self._serving(job), callback_group=ReentrantCallbackGroup())
        self.create_service(Trigger, "~/cancel", self._cancel)
        self._mounts = self.create_publisher(TFMessage, topics.TF_STATIC, qos.latched())
        self._mounted: set[str] = set()
        every(self, 0.5, self._publish_mounts)
        if self.options.record_only:
            log.info("Move the arm. Wherever it then rests for %g s, a view is stored.", self.cell.recording.settle)
            self._following: Future[tuple[bool, str]] | None = None
            every(self, 0.1, self._follow)
        Diagnostics(self, self._health)

    def destroy_node(self) -> None:
        self._closing = True
        self._worker.shutdown(cancel_futures=True)
        self._recorder.close()
        super().destroy_node()

    def _is_called_off(self) -> bool:
        return self._closing or self._cancel_running.is_set()

    def _cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._cancel_pending.set()
        self._cancel_pending = threading.Event()
        response.success = True
        return response

    def _submit(self, job: Callable[[], object]) -> Future[tuple[bool, str]]:
        return self._worker.submit(self._attempt, job, self._cancel_pending)

    def _serving(self, job: Callable[[], object]) -> Callable[..., object]:
        async def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            done, work = rclpy.task.Future(), self._submit(job)
            work.add_done_callback(lambda _: done.set_result(None))
            await done
            response.success, response.message = work.result()
            return response

        return serve

    def _attempt(self, job: Callable[[], object], cancelled: threading.Event) -> tuple[bool, str]:
        """Whether it worked, and the scene that it opened or else what went wrong."""
        self._cancel_running = cancelled
        try:
            result = job()
        except StoppedError:
            return False, "The recorder is shutting down." if self._closing else "The recorder was told to cancel."
        except (BidcdError, OSError) as error:
            if str(error) != self._error:
                log.error("%s", error)
            self._error = str(error)
            return False, self._error
        self._error = ""
        return True, str(getattr(result, "path", ""))

    def _follow(self) -> None:
        if self._following and not self._following.done():
            return
        if self._following:
            self._following.result()
        self._following = self._submit(self._recorder.store_if_moved)

    def _publish_mounts(self) -> None:
        """For everyone else's tf. A frame that a URDF has attached already must not get a second parent."""
        taken = {child for _, child, _ in self._sensors.tf.static} - self._mounted
        mounts = [link for link in self._sensors.tf.mounts(self.cell) if link[1] not in taken]
        if (children := {child for _, child, _ in mounts}) != self._mounted:
            self._mounted = children
            self._mounts.publish(encoding.tf_message(topics.TF_STATIC, self.network.now_ns(), mounts).cdr)

    def _health(self) -> Health:
        scene = self._recorder.scene
        values = {"scene": scene.path if scene else "", "views": self._recorder.views}
        rates = {f"{camera.name} rate (Hz)": f"{camera.depth.rate:.1f}" for camera in self._sensors.cameras}
        if self._error:
            return Health(Level.ERROR, self._error, values | rates)
        return Health(Level.OK, "Recording" if scene else "Idle", values | rates)


def main() -> None:
    run_node(RecorderNode)


if __name__ == "__main__":
    main()
