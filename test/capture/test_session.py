import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from franka_cell import InstantArm, calibrated, cell_with

from bidcd.bags.writer import BagWriter
from bidcd.capture.arm import MotionError, PlanError, StoppedError
from bidcd.capture.obstacles import Workcell
from bidcd.capture.scene_bags import BagsFolder
from bidcd.capture.session import Session, State, check_can_move
from bidcd.config.collection import CollectOptions
from bidcd.errors import BidcdError
from bidcd.messages import encoding


class Run:
    """A session of three views a scene, whose recorder stores only a note."""

    def __init__(self, folder, **options):
        self.arm, self.bags_folder = InstantArm(cell_with()), BagsFolder(folder)
        self.on_store, self.stored_at = lambda: None, []
        self.session = Session(self.arm, self, self.arm.workcell, CollectOptions(views=3, **options), lambda _: None)

    def open(self, resume):
        self.scene = self.bags_folder.unfinished if resume else self.bags_folder.new_scene({})
        return self.scene

    def store(self):
        self.on_store()
        BagWriter(self.scene.path).append([encoding.text_message("/note", time.time_ns(), "view")])
        self.stored_at.append(self.arm.joints)

    def finish(self):
        self.scene.finish()

    def reaches(self, state):
        """And stays there without a move."""
        deadline = time.monotonic() + 60
        while self.session.status.state != state:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        moves = len(self.arm.moves)
        time.sleep(0.2)
        assert (self.session.status.state, len(self.arm.moves)) == (state, moves)

    def fail_move(self, number, error):
        def on_move(called_off):
            if len(self.arm.moves) == number:
                raise error

        self.arm.on_move = on_move

    @property
    def scenes(self):
        return [(scene.views, scene.is_finished) for scene in self.bags_folder.scenes]


@pytest.fixture
def hardware(tmp_path):
    run = Run(tmp_path, hardware=True)
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(run.session.run)
        yield run
        run.session.close()
        work.result()


def test_a_simulation_collects_its_scenes_unattended(tmp_path):
    run = Run(tmp_path, scenes=2)
    run.session.run()
    assert run.session.status.state == State.DONE
    assert run.scenes == [(3, True), (3, True)]
    np.testing.assert_array_equal(run.stored_at, np.vstack([scene.load_tour() for scene in run.bags_folder.scenes]))
    assert not np.allclose(run.stored_at[:3], run.stored_at[3:])
    assert run.arm.is_at(run.arm.park)


def test_a_simulation_fails_loudly_and_the_next_run_resumes_its_tour(tmp_path):
    run = Run(tmp_path)
    run.fail_move(2, MotionError("it died."))
    with pytest.raises(MotionError, match="The move to view 2 failed: it died"):
        run.session.run()
    again = Run(tmp_path, seed=5)
    again.session.run()
    assert again.scenes == [(3, True)]
    np.testing.assert_array_equal(run.stored_at + again.stored_at, run.scene.load_tour())


def test_a_real_arm_needs_calibrated_cameras():
    with pytest.raises(BidcdError, match=r"calibrated cell file.*wrist_a, wrist_b"):
        check_can_move(Workcell.of(cell_with()), hardware=True)
    check_can_move(Workcell.of(calibrated(cell_with())), hardware=True)


def test_a_real_arm_waits_for_start_before_every_scene(hardware):
    hardware.reaches(State.WAITING)
    assert hardware.arm.moves == []
    for scenes in (1, 2):
        hardware.session.start()
        hardware.reaches(State.WAITING)
        assert hardware.scenes == [(3, True)] * scenes
        assert hardware.arm.is_at(hardware.arm.park)


def test_a_start_during_a_scene_is_not_kept_for_the_next(hardware):
    def start_again():
        with pytest.raises(BidcdError, match="Cannot start"):
            hardware.session.start()

    hardware.on_store = start_again
    hardware.session.start()
    hardware.reaches(State.WAITING)
    assert hardware.scenes == [(3, True)]


def test_after_a_failed_move_the_arm_is_left_alone_until_start(hardware):
    hardware.fail_move(2, MotionError("the controller died."))
    hardware.session.start()
    hardware.reaches(State.FAULT)
    assert "view 2 failed: the controller died" in hardware.session.status.message
    assert len(hardware.arm.moves) == 2
    hardware.session.start()
    hardware.reaches(State.WAITING)
    assert hardware.scenes == [(3, True)]


def test_after_a_failed_plan_the_arm_parks_and_start_tries_another_viewpoint(hardware):
    hardware.fail_move(2, PlanError("no path"))
    hardware.session.start()
    hardware.reaches(State.FAULT)
    assert "Planning the move to view 2 failed: no path" in hardware.session.status.message
    assert hardware.arm.is_at(hardware.arm.park)
    hardware.session.start()
    hardware.reaches(State.WAITING)
    assert hardware.scenes == [(3, True)]
    assert not np.allclose(hardware.stored_at[1], hardware.arm.moves[1])


@pytest.mark.parametrize("pushed", [False, True])
def test_after_a_camera_fault_the_arm_parks_unless_someone_has_moved_it(hardware, pushed):
    def fail():
        hardware.arm.joints = hardware.arm.joints + 0.1 * pushed
        raise BidcdError("Camera wrist_a is silent.")

    hardware.on_store = fail
    hardware.session.start()
    hardware.reaches(State.FAULT)
    assert len(hardware.arm.moves) == (1 if pushed else 2)
    assert hardware.arm.is_at(hardware.arm.park) != pushed


def test_pause_holds_the_arm_until_resume(hardware):
    paused = threading.Event()

    def pause_once():
        if not paused.is_set():
            hardware.session.pause()
            paused.set()

    hardware.on_store = pause_once
    hardware.session.start()
    hardware.reaches(State.PAUSED)
    assert len(hardware.arm.moves) == 1
    hardware.session.resume()
    hardware.reaches(State.WAITING)
    assert hardware.scenes == [(3, True)]


@pytest.mark.parametrize(("command", "scenes"), [("resume", [(3, True)]), ("start", [(1, False), (3, True)])])
def test_abort_stops_the_move_and_then_the_operator_chooses(hardware, command, scenes):
    def abort_second_move(called_off):
        if len(hardware.arm.moves) == 2:
            hardware.session.abort()
        if called_off():
            raise StoppedError

    hardware.arm.on_move = abort_second_move
    hardware.session.start()
    hardware.reaches(State.WAITING)
    assert len(hardware.arm.moves) == 2
    getattr(hardware.session, command)()
    hardware.reaches(State.WAITING)
    assert hardware.scenes == scenes


def test_resume_with_nothing_to_resume_moves_nothing(hardware):
    hardware.session.resume()
    hardware.reaches(State.FAULT)
    assert "no unfinished scene" in hardware.session.status.message
    assert hardware.arm.moves == []
