"""Running one job for many scenes, here or on a Dask cluster. A scene that fails does not stop the rest."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from bidcd.atomic import clear_abandoned
from bidcd.errors import BidcdError
from bidcd.installing import install_command

Item = TypeVar("Item")

CONNECT_TIMEOUT_S = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What became of one item. `text` is the job's result, or the error if it `failed`."""

    item: object
    text: str
    failed: bool = False


def run_each(
    job: Callable[[Item], str], items: Sequence[Item], output: Path, scheduler: str | None = None
) -> Iterator[Outcome]:
    """Run a job that writes into `output` for each item, and yield the outcomes in the order in which they end.

    `scheduler` is the address of a Dask scheduler, whose workers must find every file under the same path.
    """
    clear_abandoned(output)
    work = partial(attempt, job)
    if scheduler:
        yield from _run_on_cluster(work, items, scheduler)
    else:
        yield from map(work, items)
    clear_abandoned(output)  # what a killed worker left


def attempt(job: Callable[[Item], str], item: Item) -> Outcome:
    """Run a job for one item, and turn an error into a failed outcome."""
    try:
        return Outcome(item, job(item))
    except (BidcdError, OSError) as error:
        return Outcome(item, str(error), failed=True)
    except MemoryError:
        return Outcome(item, "Out of memory.", failed=True)
    except ImportError:  # a broken install would fail every item alike
        raise
    except Exception as error:
        log.exception("This is a fault in bidcd:")
        return Outcome(item, repr(error), failed=True)


def _run_on_cluster(work: Callable[[Item], Outcome], items: Sequence[Item], address: str) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError:
        raise BidcdError(f"--scheduler needs Dask. Run: {install_command('dask')}") from None

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise BidcdError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet.", address)
        client.forward_logging("bidcd", logging.WARNING)
        item_of = dict(zip(client.map(work, items, pure=False), items, strict=True))
        for future in as_completed(item_of):
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome(item_of[future], "Every worker that took it died. Is memory short?", failed=True)
            except CancelledError:
                logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # closing would log a traceback
                raise BidcdError(f"The scheduler at {address} is gone. Repeat the command to carry on.") from None
            future.release()  # or Dask would run it again if the worker that holds its outcome died
            yield outcome
