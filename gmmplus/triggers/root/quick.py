"""Trees as cWB writes them: TBranch versions 12 and 13, in zlib baskets that are all on disk.

ROOT begins each object with its length, so whatever is not wanted is stepped over unread.
"""

import os
import re
import struct
import zlib
from bisect import bisect_left, bisect_right
from functools import lru_cache
from struct import unpack_from
from typing import BinaryIO

import numpy as np

UNFAMILIAR = (NotImplementedError, struct.error, zlib.error, IndexError)

_NEW_CLASS = b"\xff\xff\xff\xff"
_TYPES = dict(zip("OBbSsIiLlFD", "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split(), strict=True))  # noqa: SIM905


class File:
    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        self._size = os.fstat(self._descriptor).st_size
        head = self.read(0, 64)
        wide = unpack_from(">i", head, 4)[0] >= 10**6  # past 2 GB, places have eight bytes
        begin, end, named = unpack_from(">iq16xi" if wide else ">ii12xi", head, 8)
        _expect(head.startswith(b"root") and end <= self._size)
        top = self.read(begin + named, 42)
        wide = unpack_from(">h", top)[0] > 1000
        size, place = unpack_from(">10xi20xq" if wide else ">10xi12xi", top)
        keys = self.read(place, size)
        at = unpack_from(">14xh", keys)[0] + 4
        self._keys: dict[str, tuple[int, str, int, int]] = {}
        for _ in range(unpack_from(">i", keys, at - 4)[0]):
            size, version, cycle = unpack_from(">ih10xh", keys, at)
            place = unpack_from(">q" if version > 1000 else ">i", keys, at + 18)[0]
            kind, at = _string(keys, at + (34 if version > 1000 else 26))
            name, at = _string(keys, at)
            _, at = _string(keys, at)
            key = (cycle, kind, place, size)
            self._keys[name] = max(key, self._keys.get(name, key))  # the last that was saved

    def tree(self, name: str) -> "Tree | None":
        if name not in self._keys:
            return None
        _, kind, place, size = self._keys[name]
        _expect(kind == "TTree")
        return Tree(self, *self.record(place, size))

    def read(self, place: int, size: int) -> bytes:
        _expect(place >= 0 and size >= 0 and place + size <= self._size)
        return os.pread(self._descriptor, size, place)

    def record(self, place: int, size: int) -> tuple[bytes, bytes]:
        """A stored object's header, and its bytes."""
        stored = self.read(place, size)
        stated, whole, at = unpack_from(">i2xi4xh", stored)
        _expect(stated == size == len(stored))
        header, blocks = stored[:at], []
        if size - at == whole:
            return header, stored[at:]
        while at < size:
            _expect(stored[at : at + 2] == b"ZL")
            end = at + 9 + int.from_bytes(stored[at + 3 : at + 6], "little")
            blocks.append(zlib.decompress(stored[at + 9 : end], bufsize=min(abs(whole), 2**24)))
            at = end
        _expect(sum(map(len, blocks)) == whole)
        return header, b"".join(blocks)


class Tree:
    def __init__(self, file: File, header: bytes, record: bytes) -> None:
        self._file, self.record = file, record
        self._branches: dict[str, tuple[int, str | None]] = {}
        self.widths: dict[str, int] = {}
        at = record.find(_NEW_CLASS + b"TBranch") - 4  # the list's first entry
        _expect(at > 8)
        kinds = {}
        for _ in range(unpack_from(">i", record, at - 8)[0]):
            body, tag = at + 8, record[at + 4 : at + 8]
            if tag == _NEW_CLASS:  # later objects of the class refer to this place
                kind = record[body : body + 64].partition(b"\0")[0]
                tag = (2**31 + len(header) + at + 6).to_bytes(4)
                kinds[tag] = kind
                body += len(kind) + 1
            _expect(tag in kinds)
            plain = kinds[tag] == b"TBranch"
            base = body if plain else body + 6
            name, after = _string(record, base + 22)
            dtype: str | None
            if plain:
                self.widths[name], dtype = _leaf(name, _string(record, after)[0])
            else:
                text = record.startswith(b"\x06string", _after(record, base))
                self.widths[name], dtype = -1, "O" if text else None
            self._branches[name] = base, dtype
            at = _after(record, at)
        self.entries = self._baskets(next(iter(self._branches.values()))[0])[0][-1]

    def array(self, name: str, start: int, stop: int) -> np.ndarray:
        base, dtype = self._branches.get(name, (0, None))
        _expect(dtype is not None)
        firsts, places, sizes = self._baskets(base)
        _expect(firsts[-1] == self.entries)
        shape = (self.widths[name],) if self.widths[name] > 0 else ()
        stop = min(stop, self.entries)
        values = np.empty((stop - start, *shape), dtype)
        for k in range(bisect_right(firsts, start) - 1, bisect_left(firsts, stop)):
            header, data = self._file.record(places[k], sizes[k])
            count, last = unpack_from(">iix", header[-9:])
            data = data[: last - len(header)]
            _expect(count == firsts[k + 1] - firsts[k])
            if dtype == "O":
                rows = _strings(data, count)
            else:
                _expect(len(data) == count * values[:1].nbytes)
                rows = np.frombuffer(data, f">{dtype}").reshape(count, *shape)
            first, end = max(start, firsts[k]), min(stop, firsts[k + 1])
            values[first - start : end - start] = rows[first - firsts[k] : end - firsts[k]]
        return values

    def _baskets(self, base: int) -> tuple[tuple[int, ...], ...]:
        """A branch's baskets: their first entries and the end, their places, and their sizes."""
        record = self.record
        version = unpack_from(">h", record, base + 4)[0]
        _expect(version in (12, 13))
        at = _after(record, _after(record, base + 6))  # TNamed and TAttFill
        written = unpack_from(">12xi", record, at)[0]
        at = _after(record, at + 24) if version == 13 else at + 24
        room, entries = unpack_from(">4xi4xq", record, at)
        at = _after(record, _after(record, _after(record, at + 44)))  # branches, leaves, baskets
        _expect(0 <= written < room and record[at + 3 + 20 * room] == 0)  # no file of its own
        sizes = unpack_from(f">{written}i", record, at + 1)
        firsts = unpack_from(f">{written + 1}q", record, at + 2 + 4 * room)
        places = unpack_from(f">{written}q", record, at + 3 + 12 * room)
        _expect(firsts[0] == 0 and firsts[-1] == entries)  # or a basket is inside the tree itself
        return firsts, places, sizes


@lru_cache(maxsize=1024)
def _leaf(name: str, title: str) -> tuple[int, str]:
    """The width and type of a branch made as `rho[3]/F`."""
    leaf = re.fullmatch(rf"{re.escape(name)}(?:\[(\d+)\])?/([{''.join(_TYPES)}])", title)
    if not leaf:
        raise NotImplementedError
    return int(leaf[1] or 0), _TYPES[leaf[2]]


def _after(data: bytes, at: int) -> int:
    """Where the object that begins here ends."""
    length = unpack_from(">I", data, at)[0]
    _expect(length >> 30 == 1)
    return at + 4 + length - 2**30


def _string(data: bytes, at: int) -> tuple[str, int]:
    """The text here, and where it ends."""
    length, at = data[at], at + 1
    if length == 255:
        length, at = unpack_from(">I", data, at)[0], at + 4
    return data[at : at + length].decode(errors="surrogateescape"), at + length


def _strings(data: bytes, count: int) -> np.ndarray:
    texts, at = np.empty(count, object), 0
    for row in range(count):
        texts[row], at = _string(data, at)
    _expect(at == len(data))
    return texts


def _expect(familiar: bool) -> None:
    if not familiar:
        raise NotImplementedError
