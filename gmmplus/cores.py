"""Share work among the cores: by threads where NumPy, zlib or Arrow does it, else by processes."""

import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

MANY = 150  # short calls. Fewer do not repay the start of the processes.
RARELY = 1_000_000  # allocations between two garbage collections
KEPT = 30 * 2**20  # bytes; glibc heeds no more than 32 MiB
BATCHES = 10  # for each core: enough to even out the load, and each has a cost of its own


def cores() -> int:
    """Those that this process may use; a batch system says so in OMP_NUM_THREADS."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if allowed.isdigit() and int(allowed):
        return int(allowed)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)  # more threads only queue for the interpreter


def track[Item](items: Sequence[Item], description: str) -> Iterable[Item]:
    """With a progress bar, if there is a terminal."""
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(items, description, console=console.Console(stderr=True), transient=True)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Like `map`: results come in order, each as soon as it is ready."""
    if len(items) < 2 or cores() < 2:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(cores()) as pool:
            yield from pool.map(function, items)


def map_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """The same for hundreds of short calls that hold the interpreter."""
    if len(items) < MANY or cores() < 2:
        return map(function, items)
    size = -(-len(items) // (BATCHES * cores()))
    options = {"return_as": "generator", "batch_size": size, "idle_worker_timeout": 10}
    return in_processes(function, items, n_jobs=cores(), **options)


def in_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], **options: Any
) -> Iterator[Result]:
    """By `joblib.Parallel(**options)`, whose workers have one thread and die with this process."""
    results = _start(function, items, **options)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it, with a warning)
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # that a caller's error left results unused
            results.close()


@contextmanager
def workers_importing(*modules: str) -> Iterator[None]:
    """Start a worker for each core, to import these while the caller makes their work ready."""
    import joblib

    loads = _start(_load, [modules] * joblib.cpu_count(), n_jobs=-1, return_as="generator")
    try:
        yield
    finally:
        list(loads)


def _start(function: Callable[[Any], Any], items: Sequence[Any], **options: Any) -> Any:
    import joblib

    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_die_with, initargs=(os.getpid(),)
    ):
        calls = [joblib.delayed(_call)(function, item, Path.cwd()) for item in items]
        return joblib.Parallel(max_nbytes=None, **options)(calls)


def _load(modules: Sequence[str]) -> None:
    gc.disable()  # an import makes little garbage, and sets off hundreds of collections
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()
    gc.set_threshold(RARELY)
    bytes(KEPT)  # once glibc has freed so large a block, it reuses memory in place of mapping more


def _call[Item, Result](
    function: Callable[[Item], Result], item: Item, working_folder: Path
) -> Result:
    os.chdir(working_folder)  # a worker outlives a run, and the next may start elsewhere
    return function(item)


def _die_with(parent: int) -> None:
    """A killed run's lock is gone, so its workers must not go on writing to its folder."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
