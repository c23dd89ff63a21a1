"""Long work on scenes, done in the background, one job at a time."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bidcd.errors import BidcdError
from bidcd.progress import Item, Progress

log = logging.getLogger(__name__)


@dataclass
class Job:
    title: str
    stage: str | None = "Waiting"  # None once it has ended
    error: str | None = None

    def run(self, work: Callable[[Progress], object]) -> None:
        self.stage = "Starting"
        try:
            work(self._follow)
        except Exception as error:
            if not isinstance(error, BidcdError | OSError):
                log.exception("%s failed.", self.title)
            self.error = f"{self.title} failed. {error}"
        self.stage = None

    def _follow(self, items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
        self.stage = stage
        return items


class Jobs:
    """Each scene's latest job, by the scene's key."""

    def __init__(self) -> None:
        self.latest: dict[str, Job] = {}
        self._worker = ThreadPoolExecutor(1)

    def start(self, key: str, title: str, work: Callable[[Progress], object]) -> None:
        self.latest[key] = Job(title)
        self._worker.submit(self.latest[key].run, work)

    def is_busy(self, key: str) -> bool:
        return key in self.latest and self.latest[key].stage is not None

    def close(self) -> None:
        """Finish the job that has started, and drop those that wait."""
        self._worker.shutdown(cancel_futures=True)
