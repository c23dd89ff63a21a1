"""Holding the cameras' colour settings through the parameter services of stand-ins for their drivers."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import rclpy
from franka_cell import cell_with
from spinning import spinning

from bidcd.capture import colour_lock
from bidcd.capture.d415 import colour_parameters
from bidcd.capture.metering import ColourSettings
from bidcd.capture.network import CellNetwork
from bidcd.capture.scene_bags import BagsFolder
from bidcd.capture.sensors import Sensors
from bidcd.ros.camera_control import CameraControl

CELL = cell_with()
METERED = ColourSettings(exposure=300, gain=64, white_balance=3500)
POWER_ON = colour_parameters(ColourSettings(exposure=166, gain=64, white_balance=4600)) | colour_parameters(None)


def plug_in(driver):
    driver.declare_parameters("", list(POWER_ON.items()))


def unplug(driver):
    for name in POWER_ON:
        driver.undeclare_parameter(name)


@pytest.fixture
def drivers(probe):
    with ExitStack() as stack:
        nodes = {name: rclpy.create_node(name, namespace="/camera", context=probe.context) for name in CELL.cameras}
        for node in nodes.values():
            plug_in(node)
            stack.enter_context(spinning(node))
        yield nodes


def test_a_camera_that_was_unplugged_is_found_out_by_its_drivers_parameters(probe, drivers, tmp_path, monkeypatch):
    def meter(observe, recording):
        settings = dict.fromkeys(CELL.cameras, METERED)
        observe(settings)
        return settings

    sensors = Sensors(CELL)
    monkeypatch.setattr(colour_lock, "meter", meter)
    monkeypatch.setattr(sensors, "look", lambda *_, delay: SimpleNamespace(bursts={}))
    cameras, scene = CameraControl(probe, sensors, lambda: False), BagsFolder(tmp_path).new_scene({})
    cameras.begin(scene)
    cameras.lock(scene)
    assert cameras.lost_settings() == []

    unplug(drivers["wrist_b"])
    assert cameras.lost_settings() == ["wrist_b"]
    plug_in(drivers["wrist_b"])
    assert cameras.lost_settings() == ["wrist_b"]
    cameras.lock(scene)
    assert cameras.lost_settings() == []
    assert drivers["wrist_b"].get_parameter("rgb_camera.exposure").value == METERED.exposure


def test_a_replay_looks_for_no_driver(probe, tmp_path):
    cameras = CameraControl(probe, Sensors(CELL, CellNetwork(sim_clock=lambda: 1)), lambda: False)
    scene = BagsFolder(tmp_path).new_scene({})
    cameras.begin(scene)
    cameras.lock(scene)
    assert cameras.lost_settings() == []
    cameras.end()
    assert not list(probe.clients)
