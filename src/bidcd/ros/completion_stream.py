"""What the completion node does while it is active: follows one camera, and publishes what it completes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from bidcd.completion import Completer
from bidcd.completion.live import WINDOW_S, ImagePair, Pairing, Parameters, Request, Scheduler, Statistics
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.messages import encoding, topics
from bidcd.messages.decoding import stamp_ns
from bidcd.messages.frames import decode_frame
from bidcd.ros.completion_topics import CameraSubscription, DriverFrames, Outputs
from bidcd.ros.diagnostics import Health, Level


@dataclass(frozen=True)
class Setup:
    completer: Completer
    correction: DepthCorrection
    depth_unit_mm: float | None

    @classmethod
    def load(cls, settings: Parameters, namespace: str) -> Self:
        correction, depth_unit_mm = settings.depth_conversion(namespace)
        completer = Completer(settings.model)
        completer.warm_up()
        return cls(completer, correction, depth_unit_mm)

    @property
    def description(self) -> str:
        return f"{self.completer.architecture} on {self.completer.device}"


class CompletionStream:
    """Use it from the executor's thread only."""

    def __init__(self, node: Node, setup: Setup, outputs: Outputs, settings: Parameters) -> None:
        self._node, self._setup, self._outputs = node, setup, outputs
        self._min_confidence = settings.min_confidence
        self._pairing, self._statistics = Pairing(), Statistics()
        self._info: Any = None
        self._problem, self._problem_at, self._paired_at = "", -np.inf, -np.inf
        self._started_at = time.monotonic()
        self._has_warned = False
        depth = CameraSubscription(node, Image, topics.DEPTH, partial(self._on_image, "depth"))
        self._inputs = [
            CameraSubscription(node, Image, topics.COLOUR, partial(self._on_image, "colour")),
            depth,
            CameraSubscription(node, CameraInfo, topics.DEPTH_INFO, self._on_info),
        ]
        # As in a bag: only realsense2_camera, known by its topic, leaves the depth imager's Z in aligned depth.
        self._driver_frames = DriverFrames(node, depth.name) if topics.DEPTH in depth.name else None
        self._colour_from_depth: Transform | None = None
        # A second frame in hand keeps up with a camera. For a model that cannot anyway, it would only add delay.
        workers = 2 if setup.completer.architecture == COMPLETION_MODEL else 1
        self._scheduler = Scheduler(self._complete, stream=settings.stream, workers=workers)

    def follow(self, settings: Parameters) -> None:
        """Take up those settings that may change while frames flow."""
        self._min_confidence, self._scheduler.stream = settings.min_confidence, settings.stream

    def request(self, answer: Callable[[bool, str], None]) -> None:
        self._scheduler.request(Request(self._now_ns(), answer))

    def close(self) -> None:
        """Nothing is published once this has returned."""
        self._scheduler.stop()
        for subscription in self._inputs:
            subscription.close()
        if self._driver_frames:
            self._driver_frames.close()

    def health(self) -> Health:
        self._scheduler.check()
        values = {**self._statistics.values(), "converts_z": self._colour_from_depth is not None}
        recently = time.monotonic() - WINDOW_S
        if self._problem_at > recently:
            return Health(Level.ERROR, self._problem, values)
        if self._paired_at < recently:
            names = ", ".join(subscription.name for subscription in self._inputs)
            waiting = f"Waiting for messages with matching stamps on {names}"
            if self._paired_at < self._started_at < recently:
                self._warn_once(f"{waiting}. Is the camera in that namespace, with align_depth.enable:=true?")
            return Health(Level.WARN, waiting, values)
        return Health(Level.OK, self._setup.description, values)

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._node.get_logger().warning(message)

    def _now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def _on_info(self, cdr: bytes) -> None:
        self._info = encoding.TYPES.deserialize_cdr(cdr, topics.INFO_TYPE)

    def _on_image(self, stream: str, cdr: bytes) -> None:
        self._statistics.received += stream == "depth"
        image = encoding.TYPES.deserialize_cdr(cdr, topics.IMAGE_TYPE)  # its pixels stay where they are
        if (pair := self._pairing.add(stream, image, self._now_ns())) and self._info:
            self._paired_at = time.monotonic()
            if self._driver_frames:
                self._colour_from_depth = self._driver_frames.colour_from_depth(pair.depth)
            self._scheduler.offer(pair)

    def _complete(self, pair: ImagePair) -> Callable[[], None]:
        started, info, setup = time.monotonic(), self._info, self._setup
        try:
            frame = decode_frame(
                pair.colour, pair.depth, info, setup.correction, self._colour_from_depth, setup.depth_unit_mm
            )
            completion = setup.completer.complete_frame(frame)
        except BidcdError as error:
            self._statistics.malformed += 1
            self._problem, self._problem_at = str(error), time.monotonic()
            self._node.get_logger().warning(f"Skipped a frame. {error}", throttle_duration_sec=WINDOW_S)
            raise

        def publish() -> None:
            self._outputs.publish(frame, completion, self._min_confidence, pair.depth.header, info)
            latency_s = (self._now_ns() - stamp_ns(pair.depth)) / 1e9
            self._statistics.add(latency_s, time.monotonic() - started)

        return publish
