"""The planner node: takes the arm through each scene's viewpoints, and has the recorder store them."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from geometry_msgs.msg import PoseArray
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from bidcd.capture.arm import Arm, StoppedError
from bidcd.capture.collision_model import declared_shapes
from bidcd.capture.obstacles import Workcell
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.session import Session, State, Status, check_can_move
from bidcd.errors import BidcdError
from bidcd.ros import markers, qos
from bidcd.ros.arms import BuiltInArm
from bidcd.ros.collection_node import PLANNER_STATE, ROBOT_DESCRIPTION, CollectionNode, call
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.running import Finished, run_node
from bidcd.ros.timers import every

START_UP_TIME = 20.0  # seconds that other nodes get, beyond the cell's timeout
METERING_TIME = 60.0  # seconds that the first view may take for it, at a camera's lowest frame rate


class RemoteRecorder:
    def __init__(self, node: CollectionNode, called_off: Callable[[], bool]) -> None:
        # Longer than the recorder waits for anything, so that its own message comes through.
        self._timeout = 4 * node.cell.recording.timeout + START_UP_TIME + METERING_TIME
        self._called_off = called_off
        self._clients = {
            name: node.create_client(Trigger, f"recorder/{name}")
            for name in ("new_scene", "resume_scene", "store_view", "finish_scene", "cancel")
        }

    def open(self, resume: bool) -> SceneBag | None:
        if not (path := self._ask("resume_scene" if resume else "new_scene")):
            return None
        if not Path(path).is_dir():
            raise BidcdError(f"The recorder writes to {path}, which the planner cannot see. Run both on one computer.")
        return SceneBag(Path(path))

    def store(self) -> None:
        self._ask("store_view")

    def finish(self) -> None:
        self._ask("finish_scene")

    def _ask(self, service: str) -> str:
        try:
            response = call(self._clients[service], Trigger.Request(), self._timeout, self._called_off)
        except (StoppedError, BidcdError):
            # Or the recorder would store the view later, with a hand in it. After Ctrl-C no answer could be heard.
            self._clients["cancel"].call_async(Trigger.Request())
            raise
        if not response.success:
            raise BidcdError(response.message)
        return str(response.message)


class PlannerNode(CollectionNode):
    def __init__(self) -> None:
        super().__init__("planner")
        self._workcell = Workcell.of(self.cell)
        check_can_move(self._workcell, hardware=self.options.hardware)
        self._session: Session | None = None
        self._worker = ThreadPoolExecutor(1)
        self._work: Future[None] | None = None
        self._recorder = RemoteRecorder(self, lambda: bool(self._session and self._session.is_called_off()))
        self._state = self.create_publisher(String, PLANNER_STATE, qos.latched())
        self._markers = self.create_publisher(MarkerArray, "~/markers", qos.latched())
        self._viewpoints = self.create_publisher(PoseArray, "~/viewpoints", qos.latched())
        self._description_topic = self.network.name_of(ROBOT_DESCRIPTION)
        self._shapes: dict[str, int] = {}
        self.create_subscription(String, self._description_topic, self._on_description, qos.latched())
        self._patience = every(self, self.cell.recording.timeout + START_UP_TIME, self._give_up)
        every(self, 0.2, self._watch)
        Diagnostics(self, self._health)

    def verdict(self) -> None:
        if self._session and self._session.status.state == State.FAULT:
            raise BidcdError(f"Stopped after a fault: {self._session.status.message}")

    def destroy_node(self) -> None:
        if self._session:
            self._session.close()
        self._worker.shutdown()  # returns once the arm has been told to stop
        super().destroy_node()

    def _on_description(self, urdf: String) -> None:
        shapes = declared_shapes(urdf.data)
        if self._session:
            if shapes != self._shapes:
                raise BidcdError(f"{self._description_topic} now has other collision shapes. Launch again to use them.")
            return
        self._shapes = shapes
        self._session = session = Session(
            self._arm(urdf.data), self._recorder, self._workcell, self.options, self._show
        )
        for command in (session.start, session.pause, session.resume, session.abort):
            self.create_service(Trigger, f"~/{command.__name__}", _serving(command))
        self._patience.cancel()
        self._work = self._worker.submit(session.run)

    def _arm(self, urdf: str) -> Arm:
        if not self.options.moveit:
            return BuiltInArm(self, self._workcell, urdf)
        try:
            from bidcd.ros.moveit_arm import MoveItArm
        except ImportError as error:
            raise BidcdError(f"{error}. Install ros-jazzy-moveit-py, or simulate with moveit:=false.") from None
        return MoveItArm(self, self._workcell, urdf)

    def _give_up(self) -> None:
        if not self._session:
            raise BidcdError(f"Nothing has arrived on {self._description_topic}. Start the arm's driver first.")

    def _watch(self) -> None:
        if self._work and self._work.done():
            self._work.result()
            if not (self.options.rviz or self.options.fusion):
                raise Finished

    def _show(self, status: Status) -> None:
        self._state.publish(String(data=str(status.state)))
        self._markers.publish(markers.cell_markers(self._workcell, status))
        self._viewpoints.publish(markers.poses_message(self._workcell.base_frame, status.viewpoints))

    def _health(self) -> Health:
        if self._session is None:
            return Health(Level.WARN, f"Waiting for {self._description_topic}")
        status = self._session.status
        values = {"state": status.state, "stored": status.stored, "planned": len(status.viewpoints)}
        return Health(Level.ERROR if status.state == State.FAULT else Level.OK, status.message, values)


def _serving(command: Callable[[], None]) -> Callable[[Trigger.Request, Trigger.Response], Trigger.Response]:
    def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            command()
            response.success = True
        except BidcdError as error:
            response.message = str(error)
        return response

    return serve


def main() -> None:
    """Ends with os._exit, because MoveIt crashes in an ordinary teardown. This process holds no data."""
    status = 1
    try:
        run_node(PlannerNode, verdict=PlannerNode.verdict)
        status = 0
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    main()
