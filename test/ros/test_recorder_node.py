"""The planner's requests to the recorder node, both in this process."""

import logging

import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions
from spinning import spinning

from bidcd.capture.arm import StoppedError
from bidcd.capture.recorder import Recorder
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.ros.planner import RemoteRecorder
from bidcd.ros.recorder import RecorderNode


class LateCamera:
    """Stands in for `Recorder.store`, which waits for images."""

    def __init__(self):
        self.is_asked, self.is_streaming, self.outcomes = False, False, []

    def look(self):
        self.is_asked = True
        if not self.is_streaming:
            raise NotReadyError("The camera is silent.")

    def store(self, recorder):
        try:
            patiently(self.look, 30, recorder._called_off)
        except StoppedError:
            self.outcomes.append("dropped")
            raise
        self.outcomes.append("stored")


@pytest.fixture
def camera(monkeypatch):
    camera = LateCamera()
    monkeypatch.setattr(Recorder, "store", lambda recorder: camera.store(recorder))
    return camera


@pytest.fixture
def node(camera, domain, tmp_path, monkeypatch, caplog):
    # The node takes over the core's log, and both of these put it back.
    monkeypatch.setattr(logging.getLogger("bidcd"), "handlers", [])
    caplog.set_level(logging.INFO, "bidcd")
    rclpy.init(args=["--ros-args", "-p", f"output:={tmp_path}"], signal_handler_options=SignalHandlerOptions.NO)
    with spinning(RecorderNode()) as node:
        yield node
    rclpy.shutdown()


def test_abort_drops_the_pending_view_and_not_the_next(camera, node, wait_for):
    remote = RemoteRecorder(node, called_off=lambda: camera.is_asked and not camera.is_streaming)
    with pytest.raises(StoppedError):
        remote.store()
    wait_for(lambda: camera.outcomes, 20)
    camera.is_streaming = True
    remote.store()
    assert camera.outcomes == ["dropped", "stored"]
