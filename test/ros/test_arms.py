"""Watching a move, with joint states and a clock that the test makes up."""

from types import SimpleNamespace

import numpy as np
import pytest
from franka_cell import InstantArm, cell_with

from bidcd.capture.arm import MotionError
from bidcd.ros import arms

PLANNED_SECONDS = 10.0
CELL = cell_with()
PARK = np.array(CELL.robot.park)
GOAL = PARK + 0.5


class ScriptedArm(arms.WatchedArm):
    """`progress` gives the share of the way to the goal that the arm has come after so many seconds."""

    def __init__(self, progress, monkeypatch):
        self.chain, self._timeout, self.seconds, self.events = InstantArm(CELL).chain, 1, 0.0, []
        self._feed = SimpleNamespace(positions=lambda: PARK + progress(self.seconds) * (GOAL - PARK))
        monkeypatch.setattr(arms, "time", SimpleNamespace(monotonic=lambda: self.seconds, sleep=self.wait))

    def wait(self, _):
        self.seconds += 0.5

    def is_free(self, joints):
        return True

    def _set_off(self, start, goal, called_off):
        self.events.append("set off")
        return PLANNED_SECONDS

    def _is_over(self, miss):
        return miss.max() < 1e-9

    def _stop(self):
        self.events.append("stop")


def test_an_arm_that_a_speed_slider_slows_down_is_waited_for(monkeypatch):
    arm = ScriptedArm(lambda seconds: min(0.1 * seconds / PLANNED_SECONDS, 1), monkeypatch)
    arm.move_to(GOAL, lambda: False)
    assert (arm.events, arm.seconds) == (["set off"], 100)


@pytest.mark.parametrize(
    ("progress", "patience"), [(lambda seconds: min(seconds, 0.5), 21), (lambda seconds: 0.1 * np.sin(seconds), 206)]
)
def test_an_arm_that_stands_or_swings_is_stopped(progress, patience, monkeypatch):
    arm = ScriptedArm(progress, monkeypatch)
    with pytest.raises(MotionError, match="did not complete it"):
        arm.move_to(GOAL, lambda: False)
    assert arm.events == ["set off", "stop"]
    assert arm.seconds <= patience


def test_an_arm_outside_the_cells_limits_is_not_moved(monkeypatch):
    arm = ScriptedArm(lambda seconds: -2, monkeypatch)
    with pytest.raises(MotionError, match=r"panda_joint4 is at -3\.200 rad, outside"):
        arm.move_to(GOAL, lambda: False)
    assert not arm.events
