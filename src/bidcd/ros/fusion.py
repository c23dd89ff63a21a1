"""The fusion node: makes ground truth of each finished bag, while collection goes on."""

import logging
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from std_msgs.msg import String

from bidcd.capture.scene_bags import BagsFolder, SceneBag
from bidcd.capture.session import State
from bidcd.errors import BidcdError
from bidcd.groundtruth.cad.library import cad_files
from bidcd.review.summary import summarise
from bidcd.ros import qos
from bidcd.ros.collection_node import PLANNER_STATE, CollectionNode
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.environment import TIED_TO_PARENT
from bidcd.ros.running import Finished, make_way_for_the_arm, run_node
from bidcd.ros.scene_display import SceneDisplay
from bidcd.ros.timers import every
from bidcd.scenes.folder import SceneFolder

log = logging.getLogger("bidcd.ros.fusion")


class Job:
    """A process of its own can be stopped at once, and gives its memory back."""

    def __init__(self, scene: SceneBag, dataset: Path) -> None:
        self.scene, self._errors = scene, tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [*TIED_TO_PARENT, sys.executable, "-m", "bidcd.workflows.collected", str(scene.path), str(dataset)]
        self.process = subprocess.Popen(command, stderr=self._errors, start_new_session=True)

    def messages(self) -> str:
        with self._errors as errors:
            errors.seek(0)
            return errors.read().strip()


class FusionNode(CollectionNode):
    """It goes by what is on the disk, so it also catches up on bags that an earlier run left."""

    def __init__(self) -> None:
        super().__init__("fusion")
        if self.cell.parts:
            cad_files(self.cell.parts)  # a wrong folder must show now, and not after the first tour
        if self.options.hardware:
            make_way_for_the_arm()
        self._display, self._planner_is_done = SceneDisplay(self), False
        self._job: Job | None = None
        self._failed: list[SceneBag] = []
        self._inherited = self._waiting()
        self.create_subscription(String, PLANNER_STATE, self._on_planner, qos.latched())
        every(self, 0.5, self._tick)
        Diagnostics(self, self._health)

    def verdict(self) -> None:
        if failed := [scene.path.name for scene in self._failed if scene not in self._inherited]:
            raise BidcdError(f"There is no ground truth for {', '.join(failed)}.")

    def destroy_node(self) -> None:
        if self._job:
            self._job.process.send_signal(signal.SIGINT)
            self._job.process.wait()
        super().destroy_node()

    def _on_planner(self, state: String) -> None:
        self._planner_is_done = state.data == State.DONE

    def _waiting(self) -> list[SceneBag]:
        finished = (scene for scene in BagsFolder(self.options.bags).scenes if scene.is_finished)
        return [scene for scene in finished if not (scene in self._failed or self._result_of(scene).exists())]

    def _result_of(self, scene: SceneBag) -> Path:
        return self.options.dataset / scene.path.name

    def _tick(self) -> None:
        if job := self._job:
            if job.process.poll() is None:
                return
            self._job = None
            self._report(job)
        if waiting := self._waiting():
            log.info("Fusing %s.", waiting[-1].path.name)
            self._job = Job(waiting[-1], self.options.dataset)
        elif self._planner_is_done and not self.options.rviz:
            raise Finished

    def _report(self, job: Job) -> None:
        messages = job.messages()
        if job.process.returncode:
            self._failed.append(job.scene)
            log.error("Fusing %s failed, with status %d: %s", job.scene.path, job.process.returncode, messages)
            return
        if messages:
            log.warning("%s", messages)
        scene = SceneFolder(self._result_of(job.scene))
        self._display.show(scene)
        log.info("%s", summarise(scene))

    def _health(self) -> Health:
        values = {"waiting": len(self._waiting())}
        if self._failed:
            return Health(Level.ERROR, f"Failed: {', '.join(scene.path.name for scene in self._failed)}", values)
        return Health(Level.OK, f"Fusing {self._job.scene.path.name}" if self._job else "Idle", values)


def main() -> None:
    run_node(FusionNode, verdict=FusionNode.verdict)


if __name__ == "__main__":
    main()
