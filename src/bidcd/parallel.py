"""One model of concurrency: single-threaded kernels that release the GIL, mapped over a thread pool."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import cv2
from threadpoolctl import threadpool_limits

from bidcd.compiler import compiled

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

MAX_WORKERS = 8  # each worker holds a few full-size images
ITEMS_AHEAD_PER_WORKER = 2


def kernel(function: Function) -> Function:
    """Compile a loop with numba, once per install. Arguments must be finite: NaN checks are optimised away."""
    return cast(Function, compiled(function))


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on the cores that this process may use. Reads only a few items ahead, so memory stays flat."""
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > ITEMS_AHEAD_PER_WORKER * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def no_library_threads() -> Iterator[None]:
    """Keep BLAS and OpenCV to the calling thread. Their pools would spin against ours, on a busy machine for long."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)
