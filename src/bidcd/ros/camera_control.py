"""The recorder's hold on the cameras."""

import json
import logging
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import String

from bidcd.capture.colour_lock import ColourLock
from bidcd.capture.d415 import ParameterValues
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.sensors import Sensors
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.errors import BidcdError
from bidcd.messages.topics import CameraTopics
from bidcd.ros import qos
from bidcd.ros.collection_node import OPEN_SCENE, SIMULATION, call

log = logging.getLogger(__name__)


class CameraControl:
    def __init__(self, node: Node, sensors: Sensors, called_off: Callable[[], bool]) -> None:
        self._node, self._cell, self._called_off = node, sensors.cell, called_off
        self._colour = ColourLock(sensors, self._set_parameters, called_off)
        services = {name: f"{CameraTopics.of(name).namespace}/set_parameters" for name in self._cell.cameras}
        self._drivers = {
            name: node.create_client(SetParameters, sensors.network.name_of(service))
            for name, service in services.items()
        }
        self._has_drivers = sensors.network.sim_clock is None  # a replayed bag has none
        self._scene = node.create_publisher(String, OPEN_SCENE, qos.latched())
        self._simulated: dict[str, Any] = {}
        node.create_subscription(String, SIMULATION, self._on_simulation, qos.latched())

    def simulation(self) -> dict[str, Any] | None:
        return self._simulated_when(lambda: "world" in self._simulated).get("world")

    def begin(self, scene: SceneBag) -> None:
        self._scene.publish(String(data=str(scene.path)))
        self._simulated_when(lambda: self._simulated.get("scene") == scene.number)
        if self._has_drivers:
            self._colour.release()

    def lock(self, scene: SceneBag) -> None:
        if self._has_drivers and self.simulation() is None:  # simulated cameras have no automatics
            self._colour.lock(scene)

    def end(self) -> None:
        try:
            if self._has_drivers:
                self._colour.release()
        except BidcdError as error:
            log.warning("%s", error)

    def _set_parameters(self, camera: str, values: ParameterValues) -> None:
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParameters.Request(parameters=parameters)
        response = call(self._drivers[camera], request, self._cell.recording.timeout, self._called_off)
        for name, result in zip(values, response.results, strict=True):
            if not result.successful:
                raise BidcdError(f"Camera {camera} refused {name} = {values[name]}: {result.reason}")

    def _on_simulation(self, message: String) -> None:
        self._simulated = json.loads(message.data)

    def _simulated_when(self, condition: Callable[[], bool]) -> dict[str, Any]:
        """Empty, at once, if the cameras are real."""

        def attempt() -> dict[str, Any]:
            if self._node.count_publishers(SIMULATION) and not condition():
                raise NotReadyError("The simulated cameras did not set up the scene.")
            return self._simulated

        return patiently(attempt, self._cell.recording.timeout, self._called_off)
