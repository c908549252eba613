"""Write a file whole or not at all, and one run at a time."""

import glob
import hashlib
import io
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import xxhash

from gmmplus.errors import InputError

SCRATCH = ".partial-"


class WriteError(InputError):
    """The output cannot be written, which is no fault of the job that found it out."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make a full disk or a closed folder a short error about `path`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise WriteError(
            f"{path}: cannot be written ({cause}). Make room, or choose another output."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to, which becomes `path` only if the block succeeds."""
    scratch = path.with_name(f"{SCRATCH}{secrets.token_hex(4)}-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def buffered(path: Path) -> Iterator[io.BytesIO]:
    """A file in memory, written out at the end: HDF5 crashes if it meets a full disk itself."""
    yield (memory := io.BytesIO())
    path.write_bytes(memory.getbuffer())


def checksum(path: Path) -> str:
    """As `xxhsum -H3` gives it, which is as fast as the disk."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]


def identity(*facts: object) -> str:
    """A short name for JSON values, arrays and the contents of `Path`s, which follows them all."""

    def plain(value: Any) -> object:
        if hasattr(value, "__array__"):
            array = value.__array__()
            return array.dtype.str, array.shape, xxhash.xxh3_64_hexdigest(array.tobytes())
        return checksum(value) if isinstance(value, Path) else str(value)

    return xxhash.xxh3_64_hexdigest(json.dumps(facts, sort_keys=True, default=plain).encode())


def read_json(path: Path) -> Any:
    """What an earlier step of a run wrote."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: is missing or damaged. Set the run up again.") from error


@contextmanager
def locked(lock: Path, output: Path) -> Iterator[None]:
    """Hold a lock on `output`, or refuse at once. It goes with the process, however that ends."""
    from filelock import FileLock, Timeout

    with ExitStack() as undo:
        with writing(output):
            for folder in reversed([each for each in lock.parents if not each.exists()]):
                folder.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, folder)
            try:
                undo.enter_context(FileLock(lock, blocking=False))
            except Timeout:
                raise InputError(
                    f"{output}: another run is writing it. Let that end, or choose another output."
                ) from None
        undo.callback(lock.unlink, missing_ok=True)  # filelock sees when a lock was unlinked
        yield


@contextmanager
def reserving(*paths: Path) -> Iterator[None]:
    """Keep other runs from these files, and remove what a killed one left of them."""
    with ExitStack() as locks:
        for path in {path.resolve(): path for path in paths}.values():
            locks.enter_context(locked(path.with_name(f".{path.name}.lock"), path))
            for scratch in path.parent.glob(f"{SCRATCH}????????-{glob.escape(path.name)}"):
                scratch.unlink()
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
