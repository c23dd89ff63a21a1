import time
from types import SimpleNamespace

import numpy as np
import pytest
from fake_feeds import FakeFeeds
from franka_cell import cell_with

from bidcd.bags.writer import BagWriter
from bidcd.capture import colour_lock
from bidcd.capture.colour_lock import ColourLock
from bidcd.capture.d415 import colour_parameters
from bidcd.capture.metering import Reading, meter
from bidcd.capture.scene_bags import BagsFolder
from bidcd.config.recording import RecordingSettings
from bidcd.errors import BidcdError
from bidcd.messages import encoding

GAMMA = 2.2
GREY = 0.18  # what the automatics aim at, in linear light
READOUT_S = 0.03
FLICKER_DEPTH = 0.8
DEFAULTS = {"enable_auto_exposure": True, "enable_auto_white_balance": True}
DEFAULTS |= {"exposure": 166, "gain": 20, "white_balance": 4600}


class Sensor:
    """A rolling-shutter colour sensor that needs the exposure `needs` at gain 64, under light of `kelvin`."""

    def __init__(self, needs=100, kelvin=4600, obeys=True, adapting=(), flicker_hz=0):
        self.flicker_hz = flicker_hz
        self.needs, self.kelvin, self.obeys, self.values = needs, kelvin, obeys, dict(DEFAULTS)
        self.adapting = list(adapting)  # its next automatic pictures, as shares of the right brightness

    def set(self, parameters):
        for name, value in parameters.items() if self.obeys else ():
            self.values[name.removeprefix("rgb_camera.")] = value
            if name.endswith("enable_auto_exposure") and not value:
                self.values["exposure"] = DEFAULTS["exposure"]

    def picture(self, shape=(120, 4)):
        values = self.values
        level = values["exposure"] / self.needs * 2 ** ((values["gain"] - 64) / 32)
        if values["enable_auto_exposure"]:
            level = self.adapting.pop(0) if self.adapting else 1
        elif self.flicker_hz:
            row_times = np.linspace(0, READOUT_S, shape[0])[:, None, None]
            ripple = FLICKER_DEPTH * np.sinc(self.flicker_hz * values["exposure"] * 1e-4)  # the mean over an exposure
            level = level * (1 + ripple * np.cos(2 * np.pi * self.flicker_hz * row_times))
        tint = 1 if values["enable_auto_white_balance"] else values["white_balance"] / self.kelvin
        linear = np.minimum(GREY * level * np.array([tint, 1, 1 / tint]), 1)
        return np.full((*shape, 3), np.round(255 * linear ** (1 / GAMMA)), np.uint8)


def metered(sensors, **recording):
    def observe(settings):
        for name, sensor in sensors.items():
            sensor.set(colour_parameters(settings and settings[name]))
        return {name: Reading.of(sensor.picture()) for name, sensor in sensors.items()}

    return meter(observe, RecordingSettings(**recording))


@pytest.mark.parametrize(("needs", "kelvin"), [(8, 6400), (40, 3000), (300, 4000), (650, 5200)])
def test_each_camera_gets_the_exposure_and_white_balance_of_its_own_light(needs, kelvin):
    sensors = {"a": Sensor(needs, kelvin), "b": Sensor(100, 5000, adapting=[0.1, 0.3, 0.6, 0.8])}
    for name, settings in metered(sensors).items():
        sensor = sensors[name]
        assert settings.exposure == pytest.approx(sensor.needs, rel=0.13)
        assert settings.white_balance == pytest.approx(sensor.kelvin, rel=0.04)
        assert sensor.values == dict.fromkeys(DEFAULTS, False) | vars(settings)
        assert settings.gain == 64


def test_in_dim_light_gain_rises_and_exposure_stays_within_a_frame():
    settings = metered({"a": Sensor(needs=1332)}, fps=15)["a"]
    assert settings.exposure == 666
    assert settings.gain == pytest.approx(96, abs=4)


@pytest.mark.parametrize(("flicker_hz", "needs", "exposure"), [(100, 140, 100), (120, 50, 83), (120, 215, 250)])
def test_under_flickering_lamps_the_exposure_is_whole_periods(flicker_hz, needs, exposure, caplog):
    sensors = {"a": Sensor(needs, flicker_hz=flicker_hz), "b": Sensor(needs=140)}
    settings = metered(sensors)
    assert settings["a"].exposure == exposure
    assert np.ptp(sensors["a"].picture()[..., 1]) <= 1
    assert (settings["b"].exposure, settings["b"].gain) == (pytest.approx(140, rel=0.13), 64)
    assert not caplog.messages


def test_flickering_light_that_is_too_bright_for_a_whole_period_is_pointed_out(caplog):
    assert metered({"a": Sensor(needs=10, flicker_hz=100)})["a"].exposure < 20
    assert "bands in the picture of camera a" in caplog.text


def test_what_the_cell_gives_is_kept():
    given = {"exposure": 50, "gain": 70, "white_balance": 3000}
    assert vars(metered({"a": Sensor()}, **given)["a"]) == given
    settings = metered({"a": Sensor(needs=100)}, gain=32)["a"]
    assert (settings.exposure, settings.gain) == (pytest.approx(200, rel=0.13), 32)


@pytest.mark.parametrize(
    ("fault", "recording", "message"),
    [
        ({"obeys": False}, {}, "Camera b .* ignores its settings"),
        ({"needs": 9000}, {}, "Camera b .* best fixed exposure.* more light"),
        ({"kelvin": 1800}, {}, "No fixed white balance gives camera b"),
        ({"adapting": [0.5, 1] * 10}, {}, "camera b keeps changing"),
        ({"needs": 5}, {"exposure": 100}, "Camera b has a brightness of 255 of 255 at exposure 100"),
    ],
)
def test_a_picture_that_cannot_be_held_is_refused(fault, recording, message):
    with pytest.raises(BidcdError, match=message):
        metered({"a": Sensor(), "b": Sensor(**fault)}, **recording)


def test_a_resumed_scene_gets_the_settings_of_its_first_views(tmp_path, monkeypatch):
    monkeypatch.setattr(colour_lock, "LATENCY_FRAMES", 0)
    feeds = FakeFeeds(cell_with(recording={"width": 160, "settle": 0.1, "white_balance": 4600}))
    sensors = {"wrist_a": Sensor(needs=60), "wrist_b": Sensor(needs=300)}
    feeds.colour = lambda camera: sensors[camera].picture(feeds.intrinsics.shape)
    scene = BagsFolder(tmp_path).new_scene({})

    def lock():
        drivers = SimpleNamespace(set=lambda camera, values: sensors[camera].set(values))
        ColourLock(feeds.sensors, drivers, feeds.poll).lock(scene)
        return [sensor.values for sensor in sensors.values()]

    first = lock()
    assert [values["exposure"] for values in first] == pytest.approx([60, 300], rel=0.13)
    BagWriter(scene.path).append([encoding.text_message("/note", time.time_ns(), "view")])
    sensors |= {name: Sensor(needs=150) for name in sensors}
    assert lock() == first


def test_a_new_setting_is_given_time_to_show():
    feeds = FakeFeeds(cell_with(recording={"width": 160, "settle": 0.1}))
    asked_ns = time.time_ns()
    assert feeds.sensors.look(feeds.poll, delay=0.25).start_ns > asked_ns + 0.25e9
