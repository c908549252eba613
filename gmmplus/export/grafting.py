"""Change one branch's numbers in a copy of a ROOT file, and keep every other byte.

uproot cannot write cWB's own classes, and cWB crashes on the strings that it writes. So the
branch's new baskets are added at the file's end, then a record of the tree that points to them.
"""

import shutil
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import uproot

from gmmplus.errors import InputError

SMALL_FILE = 2_000_000_000  # bytes, beyond which ROOT's places take eight bytes and not four


def graft(
    source: Path, target: Path, tree: str, name: str, change: Callable[[np.ndarray], None]
) -> None:
    """`change` alters the branch's array in place. Its entries must be of a fixed size."""
    shutil.copyfile(source, target)
    with uproot.open({source: None}, array_cache=None) as top, target.open("r+b") as file:
        key, branch = top.key(tree), top[tree][name]
        record = key.get_uncompressed_chunk_cursor()[0].raw_data.tobytes()
        change(values := branch.array(library="np"))
        if top.file.fEND < SMALL_FILE < top.file.fEND + 2 * values.nbytes + len(record):
            raise InputError(f"{source}: would outgrow ROOT's 2 GB format. Merge it in two parts.")
        values, edges = values.astype(values.dtype.newbyteorder(">")), branch.entry_offsets
        old = (
            np.array(branch.member("fBasketSeek"), ">i8"),
            np.array(branch.member("fBasketBytes"), ">i4"),
        )
        seeks, sizes = (each.copy() for each in old)
        file.truncate(top.file.fEND)
        for k in range(branch.num_baskets):
            basket, new = branch.basket(k), values[edges[k] : edges[k + 1]].tobytes()
            if basket.is_embedded:  # in the tree's record
                record = _swapped(record, basket.data.tobytes(), new)
            else:
                seeks[k], header = _append(file, seeks[k], basket.member("fKeylen"), new)
                sizes[k] = len(header) + len(new)
        if old[0].any():
            # The places are the branch's alone, and its sizes stand shortly before them.
            at = record.index(old[0].tobytes())
            before = _swapped(record[:at], old[1].tobytes(), sizes.tobytes())
            record = before + seeks.tobytes() + record[at + seeks.nbytes :]
        listed = _read(file, key.fSeekKey, key.fKeylen)
        _, header = _append(file, key.fSeekKey, key.fKeylen, record)
        _overwrite(file, top.fSeekKeys, top.fNbytesKeys, listed, header)
        _move_end(file, top.file)


def _append(file: BinaryIO, place: int, length: int, content: bytes) -> tuple[int, bytes]:
    """The object at `place` again, with this content uncompressed. Gives its place and header."""
    header = bytearray(_read(file, place, length))
    end, (version,) = file.seek(0, 2), struct.unpack_from(">h", header, 4)
    struct.pack_into(">ihi", header, 0, length + len(content), version, len(content))
    struct.pack_into(">q" if version > 1000 else ">i", header, 18, end)
    file.write(header + content)
    return end, bytes(header)


def _move_end(file: BinaryIO, opened: Any) -> None:
    """In the file's header, and in its list of free space."""
    size = 8 if opened.is_64bit else 4
    old, new = (int(end).to_bytes(size) for end in (opened.fEND, file.seek(0, 2)))
    _overwrite(file, 12, size, old, new)
    _overwrite(file, opened.fSeekFree, opened.fNbytesFree, old, new)


def _overwrite(file: BinaryIO, place: int, length: int, old: bytes, new: bytes) -> None:
    changed = _swapped(_read(file, place, length), old, new)
    file.seek(place)
    file.write(changed)


def _swapped(data: bytes, old: bytes, new: bytes) -> bytes:
    """At the last place that holds it."""
    at = data.rindex(old)
    return data[:at] + new + data[at + len(old) :]


def _read(file: BinaryIO, place: int, length: int) -> bytes:
    file.seek(place)
    return file.read(length)
