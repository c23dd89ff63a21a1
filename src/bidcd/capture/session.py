"""Collecting scene after scene. `run` blocks one thread; the operator's commands come from another."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from bidcd.capture.arm import Arm, MotionError, PlanError, StoppedError
from bidcd.capture.d415 import check_depth_range
from bidcd.capture.obstacles import Workcell
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.tour import TourPlanner
from bidcd.config.collection import CollectOptions
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform

log = logging.getLogger(__name__)


class State(StrEnum):
    WAITING = "waiting"
    COLLECTING = "collecting"
    PAUSED = "paused"
    FAULT = "fault"
    DONE = "done"


@dataclass(frozen=True, eq=False)
class Status:
    state: State
    message: str = ""
    viewpoints: Transform = field(default_factory=lambda: np.empty((0, 4, 4)))
    stored: int = 0


class ViewRecorder(Protocol):
    def open(self, resume: bool) -> SceneBag | None: ...

    def store(self) -> None: ...

    def finish(self) -> None: ...


def check_can_move(workcell: Workcell, *, hardware: bool) -> None:
    check_depth_range(workcell.cell)
    if hardware and (nominal := [name for name, camera in workcell.cell.cameras.items() if not camera.calibrated]):
        raise BidcdError(
            f"A real arm moves only with a calibrated cell file, and {', '.join(nominal)} has only a nominal mount. "
            "Record the board with record_only:=true, then run `bidcd calibrate`."
        )


class Session:
    def __init__(
        self,
        arm: Arm,
        recording: ViewRecorder,
        workcell: Workcell,
        options: CollectOptions,
        show: Callable[[Status], None],
    ) -> None:
        self._arm, self._recording, self._workcell, self._options, self._show = arm, recording, workcell, options, show
        self._park = np.array(workcell.robot.park)
        if not arm.is_free(self._park):
            raise BidcdError("At robot.park the arm touches itself, the table, the workspace or an obstacle.")
        self._changed = threading.Condition()
        self._resuming = not options.hardware  # a simulated scene cannot have been rearranged
        self._aborted = self._closed = False
        self._scenes = 0
        self._last_stop: Array | None = None
        self.status = Status(State.WAITING)
        if options.hardware:
            self._wait_for_operator(State.WAITING, "Ready.")
        else:
            self._set(state=State.COLLECTING)

    def start(self) -> None:
        """Begin a scene, or after a fault carry on with the one that it interrupted."""
        self._obey("start", (State.WAITING, State.FAULT), State.COLLECTING)

    def pause(self) -> None:
        """Make no new move."""
        self._obey("pause", (State.COLLECTING,), State.PAUSED)

    def resume(self) -> None:
        """Carry on after a pause, or with the unfinished scene."""
        with self._changed:
            was_idle = self.status.state != State.PAUSED
            self._obey("resume", (State.PAUSED, State.WAITING, State.FAULT), State.COLLECTING)
            self._resuming |= was_idle

    def abort(self) -> None:
        """Stop the arm now, and leave the scene unfinished: `start` will begin another."""
        with self._changed:
            if self.status.state == State.FAULT:
                self._give_up_scene()
            else:
                self._obey("abort", (State.COLLECTING, State.PAUSED), self.status.state)
                self._aborted = True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def is_called_off(self) -> bool:
        return self._aborted or self._closed

    def run(self) -> None:
        """Until all scenes are collected, or `close`. With nobody to wait for, a simulated run raises on a fault."""
        while self._scenes != self._options.scene_limit:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self.status.state in (State.COLLECTING, State.PAUSED))
            try:
                self._collect()
                if self._options.hardware and self._scenes != self._options.scene_limit:
                    self._wait_for_operator(State.WAITING, "Parked. Arrange the next scene.")
            except StoppedError:
                if self._closed:
                    return
                self._give_up_scene()
            except (BidcdError, OSError) as error:
                if not self._options.hardware or self._scenes == self._options.scene_limit:
                    raise
                self._wait_for_operator(State.FAULT, str(error))
        self._set(state=State.DONE, message=f"Collected {self._scenes} scene(s).")

    def _collect(self) -> None:
        self._hold()
        scene = self._recording.open(self._resuming)
        if scene is None and self._options.hardware:
            self._resuming = False
            raise BidcdError("There is no unfinished scene to resume.")
        scene = scene or self._recording.open(False)
        assert scene
        self._resuming = True
        planner = TourPlanner(self._arm, self._workcell, np.random.default_rng([self._options.seed, scene.number]))
        if (tour := scene.load_tour()) is None:
            rng = np.random.default_rng([self._options.seed, scene.number, 1])
            scene.save_tour(tour := planner.plan(self._options.views or self._workcell.cell.viewpoints.draw_count(rng)))
        first = scene.views
        message = f"{scene.path.name}: {len(tour)} views" + (f", resuming after view {first}." if first else ".")
        self._set(message=message, viewpoints=planner.rig_poses(tour), stored=first)
        for index in range(first, len(tour)):
            try:
                self._move(tour[index], f"view {index + 1}")
                self._recording.store()
            except MotionError:
                raise
            except BidcdError as error:
                self._park_after(error)
                if isinstance(error, PlanError):
                    tour[index] = planner.replacement(tour[index])
                    scene.save_tour(tour)
                raise
            self._set(stored=index + 1)
        self._recording.finish()
        self._scenes, self._resuming = self._scenes + 1, False
        self._move(self._park, "the park pose")

    def _move(self, joints: Array, name: str) -> None:
        self._hold()
        try:
            self._arm.move_to(joints, self.is_called_off)
            self._last_stop = joints
        except PlanError as error:
            raise PlanError(f"Planning the move to {name} failed: {error}.") from None
        except MotionError as error:
            raise MotionError(f"The move to {name} failed: {error}") from None

    def _park_after(self, error: BidcdError) -> None:
        """Clear the table for whoever comes to help, but only if the arm itself is sound and where we left it."""
        if self._options.hardware and self._last_stop is not None and self._arm.is_at(self._last_stop):
            log.error("%s Parking.", error)
            try:
                self._move(self._park, "the park pose")
            except BidcdError as second:
                log.error("%s", second)

    def _hold(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.is_called_off() or self.status.state != State.PAUSED)
        if self.is_called_off():
            raise StoppedError

    def _obey(self, command: str, states: tuple[State, ...], then: State) -> None:
        """A command is never kept for later: it would move the arm when nobody expects it."""
        with self._changed:
            if self.status.state not in states:
                raise BidcdError(f"Cannot {command}: the planner's state is '{self.status.state}'.")
            self._set(state=then, message=f"Told to {command}.")

    def _give_up_scene(self) -> None:
        self._resuming = False
        self._wait_for_operator(State.WAITING, "Aborted. `resume` would carry on with the unfinished scene.")

    def _wait_for_operator(self, state: State, message: str) -> None:
        with self._changed:
            self._aborted = False
            self._set(state=state, message=f"{message} Waiting for `start`.")

    def _set(self, **changes: Any) -> None:
        with self._changed:
            self.status = replace(self.status, **changes)
            if "message" in changes:
                log.log(logging.ERROR if self.status.state == State.FAULT else logging.INFO, self.status.message)
            self._show(self.status)
            self._changed.notify_all()
