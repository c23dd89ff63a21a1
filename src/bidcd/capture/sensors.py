"""Taking one view from the live cameras, the arm and tf."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from bidcd.capture.arm_feed import ArmFeed
from bidcd.capture.feeds import CameraFeed
from bidcd.capture.live_transforms import Link, LiveTransforms
from bidcd.capture.network import DEFAULT_NETWORK, CellNetwork
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Array
from bidcd.messages import encoding, topics
from bidcd.messages.encoding import Message


@dataclass(frozen=True)
class CapturedView:
    bursts: dict[str, list[Message]]  # by camera
    static: list[Link]
    moving: list[Link]
    joints: list[Message]
    positions: Array  # of the joints

    @property
    def start_ns(self) -> int:
        return min(message.stamp_ns for burst in self.bursts.values() for message in burst)

    def colour(self, camera: str) -> Message:
        """That camera's last colour image."""
        return self.bursts[camera][-2]

    def depth(self, camera: str) -> Message:
        return self.bursts[camera][-1]

    @property
    def messages(self) -> list[Message]:
        """All that a bag stores. The pose comes with the first image and the last, so every lookup lies between."""
        images = [message for burst in self.bursts.values() for message in burst]
        span = sorted({self.start_ns, max(message.stamp_ns for message in images)})
        return [
            encoding.tf_message(topics.TF_STATIC, self.start_ns, self.static),
            *(encoding.tf_message(topics.TF, stamp_ns, self.moving) for stamp_ns in span),
            *(replace(message, stamp_ns=self.start_ns) for message in self.joints),
            *images,
        ]


class Sensors:
    def __init__(self, cell: Cell, network: CellNetwork = DEFAULT_NETWORK) -> None:
        self.cell, self.network = cell, network
        self.cameras = [CameraFeed(name, cell.recording, network) for name in sorted(cell.cameras)]
        self.arm = ArmFeed(cell.robot.joints if cell.robot else (), network)
        self.tf = LiveTransforms()

    def look(self, called_off: Callable[[], bool], delay: float = 0.0) -> CapturedView:
        """Wait for a view, at least `delay` seconds from now, whose images were all taken while the arm rested."""
        wait = partial(patiently, timeout=self.cell.recording.timeout, called_off=called_off)
        earliest_ns = self.network.now_ns() + round(delay * 1e9)

        def take() -> tuple[int, dict[str, list[Message]]]:
            still_since_ns = self.arm.still_since_ns
            after_ns = max(self.arm.rested_ns(self.cell.recording.settle), earliest_ns)
            return still_since_ns, {camera.name: camera.burst_after(after_ns) for camera in self.cameras}

        def attempt() -> CapturedView:
            still_since_ns, bursts = take()
            last_ns = max(message.stamp_ns for burst in bursts.values() for message in burst)
            # tf for an image's stamp nearly always arrives after the image.
            static, moving = wait(partial(self.tf.snapshot, self.cell, last_ns))
            positions = wait(partial(self.arm.positions, self.network.now_ns()))
            joints = self.arm.messages
            if self.arm.still_since_ns != still_since_ns:
                raise NotReadyError("The arm moved while the images were taken.")
            return CapturedView(bursts, static, moving, joints, positions)

        return patiently(attempt, delay + self.cell.recording.timeout, called_off)
