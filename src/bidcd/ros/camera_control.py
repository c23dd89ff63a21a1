"""Preparing the cameras for each scene: real ones are metered, and simulated ones set the scene up."""

import json
import logging
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from bidcd.capture.colour_lock import ColourLock
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.sensors import Sensors
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.errors import BidcdError
from bidcd.ros import qos
from bidcd.ros.camera_drivers import CameraDrivers
from bidcd.ros.collection_node import OPEN_SCENE, SIMULATION

log = logging.getLogger(__name__)


class CameraControl:
    """The recorder's `Cameras`, over ROS."""

    def __init__(self, node: Node, sensors: Sensors, called_off: Callable[[], bool]) -> None:
        self._node, self._cell, self._called_off = node, sensors.cell, called_off
        self._colour: ColourLock | None = None
        if sensors.network.sim_clock is None:  # a replayed bag has no drivers
            self._colour = ColourLock(sensors, CameraDrivers(node, sensors, called_off), called_off)
        self._scene = node.create_publisher(String, OPEN_SCENE, qos.latched())
        self._simulated: dict[str, Any] = {}
        node.create_subscription(String, SIMULATION, self._on_simulation, qos.latched())

    def simulation(self) -> dict[str, Any] | None:
        return self._simulated_when(lambda: "world" in self._simulated).get("world")

    def begin(self, scene: SceneBag) -> None:
        self._scene.publish(String(data=str(scene.path)))
        self._simulated_when(lambda: self._simulated.get("scene") == scene.number)
        self._release()

    def lock(self, scene: SceneBag) -> None:
        if self._colour and self.simulation() is None:  # simulated cameras have no automatics
            self._colour.lock(scene)

    def lost_settings(self) -> list[str]:
        return self._colour.lost_settings() if self._colour else []

    def end(self) -> None:
        try:
            self._release()
        except BidcdError as error:
            log.warning("%s", error)

    def _release(self) -> None:
        if self._colour:
            self._colour.release()

    def _on_simulation(self, message: String) -> None:
        self._simulated = json.loads(message.data)

    def _simulated_when(self, condition: Callable[[], bool]) -> dict[str, Any]:
        """Empty, at once, if the cameras are real."""

        def attempt() -> dict[str, Any]:
            if self._node.count_publishers(SIMULATION) and not condition():
                raise NotReadyError("The simulated cameras did not set up the scene.")
            return self._simulated

        return patiently(attempt, self._cell.recording.timeout, self._called_off)
