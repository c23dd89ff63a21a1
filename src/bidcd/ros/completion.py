"""The `completion` node: a camera's newest colour and depth in, completed depth out."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger

from bidcd.completion import Completer
from bidcd.completion.live import WINDOW_S, Pair, Pairing, Parameters, Request, Scheduler, Statistics
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.learning.serving import cuda_problem
from bidcd.messages import encoding, topics
from bidcd.messages.decoding import stamp_ns
from bidcd.messages.frames import decode_frame
from bidcd.ros.completion_topics import CameraSubscription, DriverFrames, Outputs
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.running import run_node


class CompletionNode(Node):
    def __init__(self) -> None:
        super().__init__("completion")
        fixed = ParameterDescriptor(read_only=True, dynamic_typing=True)
        given = {name: str(self.declare_parameter(name, default, fixed).value) for name, default in Parameters()}
        self._settings = Parameters.checked(given, "Parameters")
        self._correction, self._depth_unit_mm = self._settings.depth_conversion(self.get_namespace())
        self._completer = Completer(self._settings.model)
        self._completer.warm_up()
        self._pairing, self._statistics, self._outputs = Pairing(), Statistics(), Outputs(self)
        self._info: Any = None
        self._problem, self._problem_at, self._paired_at = "", -np.inf, -np.inf
        depth = CameraSubscription(self, Image, topics.DEPTH, partial(self._on_image, "depth"))
        self._inputs = [
            CameraSubscription(self, Image, topics.COLOUR, partial(self._on_image, "colour")),
            depth,
            CameraSubscription(self, CameraInfo, topics.DEPTH_INFO, self._on_info),
        ]
        # As in a bag: only realsense2_camera, known by its topic, leaves the depth imager's Z in aligned depth.
        self._driver_frames = DriverFrames(self) if topics.DEPTH in depth.name else None
        self._colour_from_depth: Transform | None = None
        self._wake = self.create_guard_condition(lambda: None)
        one_at_a_time = MutuallyExclusiveCallbackGroup()
        self.create_service(Trigger, "completed/trigger", self._on_trigger, callback_group=one_at_a_time)
        Diagnostics(self, self._health)
        # A second frame in hand keeps up with a camera. For a model that cannot anyway, it would only add delay.
        workers = 2 if self._completer.architecture == COMPLETION_MODEL else 1
        self._scheduler = Scheduler(self._complete, stream=self._settings.stream, workers=workers)
        mode = "streaming" if self._settings.stream else "waiting for triggers"
        self.get_logger().info(f"{self._completer.architecture} on {self._completer.device}, {mode}")
        if self._completer.device != "CUDA" and (problem := cuda_problem()):
            self.get_logger().warning(problem)

    def _on_info(self, cdr: bytes) -> None:
        self._info = encoding.TYPES.deserialize_cdr(cdr, topics.INFO_TYPE)

    def _on_image(self, stream: str, cdr: bytes) -> None:
        self._statistics.received += stream == "depth"
        image = encoding.TYPES.deserialize_cdr(cdr, topics.IMAGE_TYPE)  # its pixels stay where they are
        if (pair := self._pairing.add(stream, image, self.get_clock().now().nanoseconds)) and self._info:
            self._paired_at = time.monotonic()
            if self._driver_frames:
                self._colour_from_depth = self._driver_frames.colour_from_depth(pair.depth)
            self._scheduler.offer(pair)

    async def _on_trigger(self, _: Any, response: Any) -> Any:
        """Answers once a frame taken after the call is published, with that frame's stamp."""
        answered = Future(executor=self.executor)

        def answer(success: bool, message: str) -> None:
            answered.set_result((success, message))
            self._wake.trigger()

        self._scheduler.request(Request(self.get_clock().now().nanoseconds, answer))
        response.success, response.message = await answered
        return response

    def _complete(self, pair: Pair) -> Callable[[], None]:
        started, info, taken_ns = time.monotonic(), self._info, stamp_ns(pair.depth)
        try:
            frame = decode_frame(
                pair.colour, pair.depth, info, self._correction, self._colour_from_depth, self._depth_unit_mm
            )
            completion = self._completer.complete_frame(frame)
        except BidcdError as error:
            self._statistics.malformed += 1
            self._problem, self._problem_at = str(error), time.monotonic()
            self.get_logger().warning(f"Skipped a frame. {error}", throttle_duration_sec=WINDOW_S)
            raise

        def publish() -> None:
            self._outputs.publish(frame, completion, self._settings.min_confidence, pair.depth.header, info)
            self._statistics.add((self.get_clock().now().nanoseconds - taken_ns) / 1e9, time.monotonic() - started)

        return publish

    def _health(self) -> Health:
        self._scheduler.check()
        values = {**self._statistics.values(), "converts_z": self._colour_from_depth is not None}
        recently = time.monotonic() - WINDOW_S
        if self._problem_at > recently:
            return Health(Level.ERROR, self._problem, values)
        if self._paired_at < recently:
            names = ", ".join(subscription.name for subscription in self._inputs)
            return Health(Level.WARN, f"Waiting for messages with matching stamps on {names}", values)
        return Health(Level.OK, f"{self._completer.architecture} on {self._completer.device}", values)

    def destroy_node(self) -> None:
        self._scheduler.stop()
        super().destroy_node()


def main() -> None:
    run_node(CompletionNode)


if __name__ == "__main__":
    main()
