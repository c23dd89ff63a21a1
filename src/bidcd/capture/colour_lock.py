"""Keeping exposure, gain and white balance the same for every view of a scene."""

import logging
from collections.abc import Callable, Sequence
from typing import Protocol

from bidcd.capture.d415 import ParameterValues, colour_parameters
from bidcd.capture.metering import Reading, SceneSettings, hold, meter
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.sensors import Sensors
from bidcd.messages import decoding

LATENCY_FRAMES = 7  # users report up to six before a new exposure shows

log = logging.getLogger(__name__)


class Drivers(Protocol):
    """The parameters of each camera's driver."""

    def set(self, camera: str, values: ParameterValues) -> None: ...

    def get(self, camera: str, names: Sequence[str]) -> ParameterValues: ...


class ColourLock:
    def __init__(self, sensors: Sensors, drivers: Drivers, called_off: Callable[[], bool]) -> None:
        self._sensors, self._drivers, self._called_off = sensors, drivers, called_off
        self._applied: SceneSettings | None = None

    def lock(self, scene: SceneBag) -> None:
        """Meter the light where the arm rests now. A scene that has views gets the settings that they had."""
        self.release()
        if scene.views and (settings := scene.load_colour_settings()):
            hold(self._observe, settings)
            return
        log.info("Metering the light. Until a view is stored, let the arm rest and keep out of the cameras' view.")
        scene.save_colour_settings(meter(self._observe, self._sensors.cell.recording))

    def lost_settings(self) -> list[str]:
        """Name the cameras whose drivers no longer hold the settings that they were given.

        A camera that reconnects is back on its automatics, and its driver then reads its parameters from it anew.
        """
        lost = []
        for camera, settings in (self._applied or {}).items():
            given = colour_parameters(settings)
            if self._drivers.get(camera, list(given)) != given:
                lost.append(camera)
        return lost

    def release(self) -> None:
        self._apply(None)

    def _apply(self, settings: SceneSettings | None) -> None:
        for camera in self._sensors.cell.cameras:
            self._drivers.set(camera, colour_parameters(settings[camera] if settings else None))
        self._applied = settings

    def _observe(self, settings: SceneSettings | None) -> dict[str, Reading]:
        if settings != self._applied:  # setting them again would disturb a picture that is settling
            self._apply(settings)
        view = self._sensors.look(self._called_off, delay=LATENCY_FRAMES / self._sensors.cell.recording.fps)
        return {camera: Reading.of(decoding.decode_colour(view.colour(camera).decoded())) for camera in view.bursts}
