"""The parameters of the cameras' drivers, for use from a thread other than the executor's."""

from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.client import Client
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python

from bidcd.capture.d415 import ParameterValues
from bidcd.capture.sensors import Sensors
from bidcd.errors import BidcdError
from bidcd.messages.topics import CameraTopics
from bidcd.ros.collection_node import call


class CameraDrivers:
    def __init__(self, node: Node, sensors: Sensors, called_off: Callable[[], bool]) -> None:
        self._timeout = sensors.cell.recording.timeout
        self._called_off = called_off
        self._setters: dict[str, Client] = {}
        self._getters: dict[str, Client] = {}
        for camera in sensors.cell.cameras:
            driver = sensors.network.name_of(CameraTopics.of(camera).namespace)
            self._setters[camera] = node.create_client(SetParameters, f"{driver}/set_parameters")
            self._getters[camera] = node.create_client(GetParameters, f"{driver}/get_parameters")

    def set(self, camera: str, values: ParameterValues) -> None:
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        response = self._call(self._setters[camera], SetParameters.Request(parameters=parameters))
        for name, result in zip(values, response.results, strict=True):
            if not result.successful:
                raise BidcdError(f"Camera {camera} refused {name} = {values[name]}: {result.reason}")

    def get(self, camera: str, names: Sequence[str]) -> ParameterValues:
        """Read these parameters. A driver has none of them while its camera is unplugged."""
        response = self._call(self._getters[camera], GetParameters.Request(names=names))
        return dict(zip(names, map(parameter_value_to_python, response.values), strict=False))

    def _call(self, client: Client, request: Any) -> Any:
        return call(client, request, self._timeout, self._called_off)
