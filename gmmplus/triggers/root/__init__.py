"""The flat branches of the trees in a ROOT file.

uproot reads any tree, but spends 25 ms a file on the description of cWB's hundred branches, and a
run has thousands of files. `quick` goes straight to the branches that are wanted. It knows only the
layout that cWB writes; any other file, a damaged one too, is left to uproot in `general`.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from gmmplus.errors import InputError
from gmmplus.triggers.root import quick

Result = TypeVar("Result")


class Tree(Protocol):
    entries: int
    widths: dict[str, int]  # the length of a fixed array, 0 for a number, -1 for anything else
    record: bytes  # the tree's own description

    def array(self, name: str, start: int, stop: int) -> np.ndarray: ...


Trees = Callable[[str], Tree | None]


def read(path: Path, use: Callable[[Trees], Result]) -> Result:
    """What `use` makes of a file's trees, which it asks for by name."""
    try:
        with path.open("rb") as file, suppress(*quick.UNFAMILIAR):
            return use(quick.File(file).tree)
        from gmmplus.triggers.root import general  # late: uproot is slow to import

        with closing(general.File(path)) as other:
            return use(other.tree)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}. Check who may read it.") from error
    except Exception as error:  # damage surfaces as any error of uproot's or of a decompressor's
        raise InputError(
            f"{path}: unreadable, truncated or not a ROOT file. Copy or merge it again."
        ) from error
