"""Choosing which of a camera's frames to complete, and keeping count. Knows nothing of ROS."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from bidcd.completion.result import MIN_CONFIDENCE
from bidcd.config.cell import Cell
from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.messages.decoding import stamp_ns
from bidcd.messages.matching import LiveMatcher

WINDOW_S = 5.0
TRIGGER_TIMEOUT_S = 5.0
SAME_CLOCK_NS = 2 * 10**9  # stamps further from the node's time come from another clock, as a replayed bag's do


class Parameters(Settings):
    model: str = Field(COMPLETION_MODEL, description="nlspn-fast, nlspn, a training run's folder, or a model file.")
    stream: bool = Field(True, description="If false, a frame is completed only when completed/trigger is called.")
    min_confidence: float = Field(MIN_CONFIDENCE, ge=0, le=1, description="Invented depth with less becomes NaN.")
    cell: str = Field("", description="A cell file, for the camera's depth correction and unit.")
    camera: str = Field("", description="The camera's name in that file; by default the end of the namespace.")
    autostart: bool = Field(True, description="If false, the node waits to be configured and activated.")

    def depth_conversion(self, namespace: str) -> tuple[DepthCorrection, float | None]:
        """Read the camera's depth correction from the cell file, and its depth unit in millimetres if that has one."""
        if not self.cell:
            return NO_CORRECTION, None
        cell = Cell.load(self.cell)
        camera = self.camera or namespace.split("/")[-1]
        unit_mm = cell.streams.of(camera).depth_unit_mm
        gives_only_a_unit = not cell.cameras and unit_mm is not None
        if camera not in cell.cameras and not gives_only_a_unit:
            names = ", ".join({**cell.cameras, **cell.streams.cameras})
            raise BidcdError(f"{self.cell} has no camera '{camera}'. Set `camera` to one of: {names}.")
        return cell.depth_correction(camera), unit_mm


@dataclass(frozen=True)
class ImagePair:
    """The colour and depth messages of one exposure."""

    colour: Any
    depth: Any
    arrived_ns: int  # by the node's clock: when the earlier of the two did

    def is_after(self, moment_ns: int) -> bool:
        """Say whether it was taken after that moment, and so not still on its way while the arm was moving."""
        taken_ns = min(stamp_ns(self.colour), stamp_ns(self.depth))
        has_another_clock = self.arrived_ns - taken_ns > SAME_CLOCK_NS
        return self.arrived_ns >= moment_ns and (taken_ns >= moment_ns or has_another_clock)


class Pairing:
    """Pairs a camera's colour and depth images as they arrive."""

    def __init__(self) -> None:
        self._matcher = LiveMatcher(["colour", "depth"])

    def add(self, stream: str, image: Any, now_ns: int) -> ImagePair | None:
        """Return the pair that this "colour" or "depth" image makes whole."""
        match = self._matcher.add(stream, image, now_ns)
        if match is None:
            return None
        colour, depth = match["colour"], match["depth"]
        return ImagePair(colour.message, depth.message, min(colour.arrived_ns, depth.arrived_ns))


@dataclass(frozen=True)
class Request:
    """A call of the trigger service. `answer` takes its success and its message."""

    made_ns: int
    answer: Callable[[bool, str], None]
    deadline: float = field(default_factory=lambda: time.monotonic() + TRIGGER_TIMEOUT_S)


class Scheduler:
    """Threads that complete the newest pair: every one that they have time for, or only to answer a request.

    `work` may run for several pairs at once. It returns a function that publishes, and those run in order.
    """

    def __init__(self, work: Callable[[ImagePair], Callable[[], None]], *, stream: bool, workers: int = 1) -> None:
        self._work, self.stream = work, stream
        self._newest: ImagePair | None = None
        self._request: Request | None = None
        self._changed = threading.Condition()
        self._running = True
        self._last_done = threading.Event()  # set once the pair that was taken last has been dealt with
        self._last_done.set()
        self._pool = ThreadPoolExecutor(workers)
        self._threads = [self._pool.submit(self._run) for _ in range(workers)]

    def offer(self, pair: ImagePair) -> None:
        with self._changed:
            self._newest = pair
            self._changed.notify()

    def request(self, request: Request) -> None:
        """Ask for the next fresh pair, one request at a time. The answer is its stamp, or why there is none."""
        with self._changed:
            self._request = request

    def check(self) -> None:
        """Raise what ended a thread, if anything did."""
        for thread in self._threads:
            if thread.done():
                thread.result()

    def stop(self) -> None:
        self._running = False
        self._pool.shutdown()
        if self._request:
            self._request.answer(False, "Completion was stopped before a fresh frame arrived.")
            self._request = None

    def _run(self) -> None:
        while self._running:
            with self._changed:
                self._changed.wait_for(lambda: self._newest, timeout=0.1)
                pair, self._newest = self._newest, None
                request = self._request_for(pair)
                if pair is None or not (self.stream or request):
                    continue
                earlier_done, done = self._last_done, threading.Event()
                self._last_done = done
            outcome = self._attempt(pair, earlier_done, done)
            if request:
                request.answer(*outcome)

    def _request_for(self, pair: ImagePair | None) -> Request | None:
        """Take the waiting request if this pair can answer it. One that has waited too long is refused."""
        request = self._request
        if request and pair and pair.is_after(request.made_ns):
            self._request = None
            return request
        if request and time.monotonic() > request.deadline:
            self._request = None
            request.answer(False, f"No fresh colour and depth arrived within {TRIGGER_TIMEOUT_S:g} s.")
        return None

    def _attempt(self, pair: ImagePair, earlier_done: threading.Event, done: threading.Event) -> tuple[bool, str]:
        try:
            publish = self._work(pair)
            earlier_done.wait()
            publish()
        except BidcdError as error:
            earlier_done.wait()
            return False, str(error)
        finally:
            done.set()
        seconds, nanoseconds = divmod(stamp_ns(pair.depth), 10**9)
        return True, f"{seconds}.{nanoseconds:09d}"


class Statistics:
    """Keeps counts since the start, and the rate and times of the last few seconds."""

    def __init__(self) -> None:
        self.received = self.completed = self.malformed = 0
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=1000)

    def add(self, latency_s: float, processing_s: float) -> None:
        self.completed += 1
        self._recent.append((time.monotonic(), latency_s, processing_s))

    def values(self) -> dict[str, float]:
        since = time.monotonic() - WINDOW_S
        recent = np.array([entry for entry in self._recent.copy() if entry[0] > since])
        values: dict[str, float] = {"rate_hz": 0}
        if len(recent):
            times, latency, processing = recent.T
            values = {
                "rate_hz": round((len(times) - 1) / max(times[-1] - times[0], 1e-3), 1),
                "latency_ms": round(1000 * np.median(latency), 1),
                "latency_p95_ms": round(1000 * np.percentile(latency, 95), 1),
                "processing_ms": round(1000 * np.median(processing), 1),
            }
        counts = {"received": self.received, "completed": self.completed, "malformed": self.malformed}
        dropped = max(self.received - self.completed - self.malformed, 0)
        return {**values, **counts, "dropped": dropped}
