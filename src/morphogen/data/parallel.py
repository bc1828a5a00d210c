"""Work on all cores, in order, in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_MOST_WORKERS = 16  # Beyond this, threads only wait for Python's own lock.
T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Like `map`, on threads, holding only a few results at a time."""
    workers = min(cores(), _MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[R]] = deque()
        for job in jobs:
            running.append(pool.submit(function, job))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
