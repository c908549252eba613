"""The flat branches of the trees in a ROOT file."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gmmplus.errors import InputError

Result = TypeVar("Result")


class Tree:
    """`widths` holds the length of a fixed array, 0 for a number, and -1 for anything else."""

    def __init__(self, file: Any, name: str) -> None:
        self._tree, self._key = file[name], file.key(name)
        self.entries = self._tree.num_entries
        self.widths = {branch.name: _width(branch) for branch in self._tree.branches}

    @property
    def record(self) -> bytes:
        """The tree's own description, as it is stored."""
        return self._key.get_uncompressed_chunk_cursor()[0].raw_data.tobytes()

    def array(self, name: str, start: int, stop: int) -> np.ndarray:
        return self._tree[name].array(library="np", entry_start=start, entry_stop=stop)


Trees = Callable[[str], Tree | None]


def read(path: Path, use: Callable[[Trees], Result]) -> Result:
    """What `use` makes of a file's trees, which it asks for by name."""
    import uproot  # late: it is slow to import

    try:
        # As a mapping, so that a colon in the name is not taken for a path inside the file.
        with uproot.open({path: None}, handler=uproot.MemmapSource, array_cache=None) as file:
            if file.file.fEND > path.stat().st_size:
                raise EOFError
            return use(lambda name: Tree(file, name) if name in file else None)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}. Check who may read it.") from error
    except Exception as error:  # damage surfaces as any error of uproot's or of a decompressor's
        raise InputError(
            f"{path}: unreadable, truncated or not a ROOT file. Copy or merge it again."
        ) from error


def _width(branch: Any) -> int:
    leaves = branch.member("fLeaves")
    if branch.classname != "TBranch" or len(leaves) != 1 or leaves[0].classname == "TLeafC":
        return -1
    size = re.fullmatch(r"\w+(?:\[(\d+)\])?", leaves[0].member("fTitle"))
    return int(size[1] or 0) if size else -1
