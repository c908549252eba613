"""Spread work over the cores: by threads where NumPy, zlib or Arrow does it, else by processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY = 150


def cores() -> int:
    """Those that this process may use; a batch system says so in OMP_NUM_THREADS."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if allowed.isdigit() and int(allowed):
        return int(allowed)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)  # more threads only queue for the interpreter


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`: results come in order, each as soon as it is ready."""
    if len(items) < 2 or cores() < 2:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(cores()) as pool:
            yield from pool.map(function, items)


def map_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The same for hundreds of short calls that hold the interpreter. Fewer repay no start-up."""
    if len(items) < MANY or cores() < 2:
        yield from map(function, items)
        return
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(cores(), timeout=10)  # so that a killed run leaves no idle workers
    try:
        yield from pool.map(function, items, chunksize=20)
    finally:
        pool.shutdown(kill_workers=True)
