"""Finding manual colour settings that give the picture of a D415's automatics, which do not tell their values."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from bidcd.config.recording import MAX_GAIN, WHITE_BALANCE_RANGE, RecordingSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Rgb

DEFAULT_GAIN = 64
GAIN_STEP = 4
EXPOSURE_UNIT = 1e-4  # seconds
EXPOSURE_STEPS = 64  # about 10% apart
KELVIN_STEP = 100
SETTLING_READINGS = 12
# Shares by which two readings may differ:
STEADY = 0.03
MATCHED = 0.15
USABLE_BRIGHTNESS = (10, 245)
FLICKER_RATES = (100, 120)  # Hz, of lamps on 50 Hz and on 60 Hz mains
MAX_BANDING = 0.02

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColourSettings:
    exposure: int  # in EXPOSURE_UNIT
    gain: int
    white_balance: float  # kelvin


@dataclass(frozen=True, eq=False)
class Reading:
    brightness: float  # of green, which white balance leaves alone, from 1 to 255
    warmth: float  # red over blue
    row_brightness: Array

    @classmethod
    def of(cls, image: Rgb) -> Self:
        row_colours = image[::4, ::4].mean(axis=1)
        red, green, blue = np.maximum(row_colours.mean(axis=0), 1).tolist()
        return cls(green, red / blue, np.maximum(row_colours[:, 1], 1))

    def brightness_error(self, reference: "Reading") -> float:
        return self.brightness / reference.brightness - 1

    def warmth_error(self, reference: "Reading") -> float:
        return self.warmth / reference.warmth - 1

    def banding(self, reference: "Reading") -> float:
        """Measure how much the rows' brightness varies against another picture of the same view, as a share."""
        return float(np.log(self.row_brightness / reference.row_brightness).std())

    def is_near(self, other: "Reading", share: float) -> bool:
        return _is_near(self.brightness, other.brightness, share) and _is_near(self.warmth, other.warmth, share)


SceneSettings: TypeAlias = dict[str, ColourSettings]  # by camera
# Puts settings in force, or the automatics for None, and reads every camera's next image.
Observe: TypeAlias = Callable[[SceneSettings | None], dict[str, Reading]]


def meter(observe: Observe, recording: RecordingSettings) -> SceneSettings:
    """Leave every camera on fixed settings, and return them. What `recording` gives is kept, and the rest is found."""
    automatic = _steady_readings(observe, None)
    levels, kelvins = _levels(recording), _kelvins(recording)
    ladder = [ColourSettings(exposure, gain, kelvins[len(kelvins) // 2]) for exposure, gain in levels]
    _check_obeys(observe, automatic, replace(ladder[0], exposure=1))

    exposed = _bisect(observe, dict.fromkeys(automatic, ladder), automatic, Reading.brightness_error)
    if recording.exposure is None:
        exposed = _avoid_flicker(observe, exposed, automatic, recording)
    balances = {
        camera: [replace(chosen, white_balance=kelvin) for kelvin in kelvins] for camera, chosen in exposed.items()
    }
    settings = _bisect(observe, balances, automatic, Reading.warmth_error)
    for camera, reading in hold(observe, settings).items():
        if recording.exposure is None and abs(reading.brightness_error(automatic[camera])) > MATCHED:
            raise BidcdError(
                f"Camera {camera} has a brightness of {reading.brightness:.0f} at the best fixed exposure, and of "
                f"{automatic[camera].brightness:.0f} with auto exposure. Use more light, or set recording.exposure."
            )
        if recording.white_balance is None and abs(reading.warmth_error(automatic[camera])) > MATCHED:
            raise BidcdError(
                f"No fixed white balance gives camera {camera} the colours of its automatic one. "
                "Use white light, or set recording.white_balance."
            )
        if reading.banding(automatic[camera]) > MAX_BANDING:
            log.warning("Flickering lamps put bands in the picture of camera %s. Use steady or dimmer light.", camera)
    return settings


def hold(observe: Observe, settings: SceneSettings) -> dict[str, Reading]:
    """Put the settings in force, and check that they give a steady picture that is neither black nor white."""
    readings = _steady_readings(observe, settings)
    for camera, reading in readings.items():
        if not USABLE_BRIGHTNESS[0] <= reading.brightness <= USABLE_BRIGHTNESS[1]:
            raise BidcdError(
                f"Camera {camera} has a brightness of {reading.brightness:.0f} of 255 at exposure "
                f"{settings[camera].exposure} and gain {settings[camera].gain}. "
                "Change the light, or recording.exposure and recording.gain."
            )
    return readings


def _steady_readings(observe: Observe, settings: SceneSettings | None) -> dict[str, Reading]:
    readings = observe(settings)
    for _ in range(SETTLING_READINGS):
        before, readings = readings, observe(settings)
        if not (changing := [name for name, now in readings.items() if not now.is_near(before[name], STEADY)]):
            return readings
    raise BidcdError(f"The picture of camera {changing[0]} keeps changing. Steady the light, and keep out of its view.")


def _check_obeys(observe: Observe, automatic: Mapping[str, Reading], darkest: ColourSettings) -> None:
    """A camera that stayed on auto exposure would match its own picture at any setting."""
    for camera, reading in observe(dict.fromkeys(automatic, darkest)).items():
        is_lit = reading.brightness >= USABLE_BRIGHTNESS[0]
        if is_lit and _is_near(reading.brightness, automatic[camera].brightness, MATCHED):
            raise BidcdError(
                f"Camera {camera} is as bright at its shortest exposure as with auto exposure. "
                "Unless it looks into a lamp, it ignores its settings: plug it in again, and launch again."
            )


def _avoid_flicker(
    observe: Observe, exposed: SceneSettings, automatic: Mapping[str, Reading], recording: RecordingSettings
) -> SceneSettings:
    """Where a picture has bands, try exposures that are whole periods of flicker, and let gain set the brightness.

    The rolling shutter exposes each row at another phase of a lamp's flicker, which the automatics avoid by themselves.
    """
    best = dict(exposed)
    banding = {camera: reading.banding(automatic[camera]) for camera, reading in observe(exposed).items()}
    for rate in FLICKER_RATES:
        banded = [camera for camera in best if banding[camera] > MAX_BANDING]
        if not banded:
            break
        options = {camera: [settings] for camera, settings in best.items()}
        options |= {camera: _flicker_free_options(exposed[camera], rate, recording) for camera in banded}
        tried = _bisect(observe, options, automatic, Reading.brightness_error)
        readings = observe(tried)
        for camera in banded:
            is_matched = abs(readings[camera].brightness_error(automatic[camera])) <= MATCHED
            tried_banding = readings[camera].banding(automatic[camera])
            if is_matched and tried_banding < banding[camera]:
                best[camera] = tried[camera]
                banding[camera] = tried_banding
    return best


def _flicker_free_options(near: ColourSettings, rate: float, recording: RecordingSettings) -> list[ColourSettings]:
    """List settings from dark to bright, all with the whole number of flicker periods that is nearest to `near`."""
    period = 1 / rate / EXPOSURE_UNIT
    most_periods = int(_longest_exposure(recording) / period)
    periods = min(max(round(near.exposure / period), 1), most_periods)
    gains = range(0, MAX_GAIN + 1, GAIN_STEP) if recording.gain is None else [recording.gain]
    return [replace(near, exposure=round(periods * period), gain=gain) for gain in gains]


def _longest_exposure(recording: RecordingSettings) -> int:
    """A longer one would lower the frame rate, or begin before the arm had stopped."""
    return int(min(1 / recording.fps, recording.settle) / EXPOSURE_UNIT)


def _levels(recording: RecordingSettings) -> list[tuple[int, int]]:
    """Exposures with gains, from dark to bright. Gain adds noise, so it rises only once exposure cannot."""
    gain = DEFAULT_GAIN if recording.gain is None else recording.gain
    if recording.exposure is not None:
        return [(recording.exposure, gain)]
    longest = _longest_exposure(recording)
    exposures = sorted({round(exposure) for exposure in np.geomspace(1, longest, EXPOSURE_STEPS).tolist()})
    higher_gains = range(gain + GAIN_STEP, MAX_GAIN + 1, GAIN_STEP) if recording.gain is None else ()
    return [(exposure, gain) for exposure in exposures] + [(longest, higher) for higher in higher_gains]


def _kelvins(recording: RecordingSettings) -> list[float]:
    """White balances, from the bluest picture to the reddest."""
    if recording.white_balance is not None:
        return [recording.white_balance]
    lowest, highest = WHITE_BALANCE_RANGE
    return [float(kelvin) for kelvin in range(lowest, highest + 1, KELVIN_STEP)]


def _bisect(
    observe: Observe,
    options: Mapping[str, Sequence[ColourSettings]],
    automatic: Mapping[str, Reading],
    error: Callable[[Reading, Reading], float],
) -> SceneSettings:
    """Search all cameras at once, each among options that are in order of rising error against `automatic`."""
    left = dict(options)
    while True:
        middles = {camera: (len(own) - 1) // 2 for camera, own in left.items()}
        guesses = {camera: left[camera][middle] for camera, middle in middles.items()}
        if all(len(own) == 1 for own in left.values()):
            return guesses
        for camera, reading in observe(guesses).items():
            own, middle = left[camera], middles[camera]
            miss = error(reading, automatic[camera])
            if len(own) == 1 or abs(miss) <= STEADY:
                left[camera] = [own[middle]]
            else:
                left[camera] = own[: middle + 1] if miss > 0 else own[middle + 1 :]


def _is_near(value: float, reference: float, share: float) -> bool:
    return abs(value / reference - 1) <= share
