"""Long work on scenes, done in the background, one job at a time."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bidcd.errors import BidcdError
from bidcd.progress import Item, Progress

log = logging.getLogger(__name__)


@dataclass
class BackgroundJob:
    """One piece of long work. The page shows these fields as they change."""

    title: str
    stage: str | None = "Waiting"  # None once it has ended
    error: str | None = None

    def run(self, work: Callable[[Progress], object]) -> None:
        self.stage = "Starting"
        try:
            work(self._note_stage)
        except Exception as error:
            if not isinstance(error, BidcdError | OSError):
                log.exception("%s failed.", self.title)
            self.error = f"{self.title} failed. {error}"
        self.stage = None

    def _note_stage(self, items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
        self.stage = stage
        return items


class JobQueue:
    """Runs jobs in turn, and keeps each scene's latest one under the scene's key."""

    def __init__(self) -> None:
        self.latest: dict[str, BackgroundJob] = {}
        self._worker = ThreadPoolExecutor(1)

    def start(self, key: str, title: str, work: Callable[[Progress], object]) -> None:
        job = BackgroundJob(title)
        self.latest[key] = job
        self._worker.submit(job.run, work)

    def is_busy(self, key: str) -> bool:
        return key in self.latest and self.latest[key].stage is not None

    def close(self) -> None:
        """Finish the job that has started, and drop those that wait."""
        self._worker.shutdown(cancel_futures=True)
