"""The flat branches of the trees in a ROOT file.

uproot spends 15 ms on describing a tree's branches, which are alike in a run's thousands of files.
So it describes each layout once, and after that reads only the wanted branches' baskets.
"""

import re
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gmmplus.errors import InputError

_BYTE_COUNT = 4  # the size of the count with which every stored object begins
_layouts: deque[_Layout] = deque(maxlen=32)  # the newest first


class Tree:
    """`widths` holds the length of a fixed array, 0 for a number, and -1 for anything else."""

    def __init__(self, key: Any) -> None:
        self._key = key
        self._chunk, self._cursor = key.get_uncompressed_chunk_cursor()
        self.record = self._chunk.raw_data.tobytes()  # the tree's own description, as it is stored
        if not any(map(self._adopt, tuple(_layouts))):
            _layouts.appendleft(_Layout(key.get(), self.record))
            self._adopt(_layouts[0])
        self.entries, self.widths = self._tree.member("fEntries"), self._layout.widths

    def _adopt(self, layout: _Layout) -> bool:
        """Whether the tree has all of the layout's headings, in order, and no other leaf."""
        self._layout, self._places, place = layout, {}, 0
        for heading in layout.headings:
            self._places[heading] = place = self.record.find(heading, place + 1)
            if place < 0:
                return False
        self._tree = self._skim(*layout.tree, self._key)
        return self._tree.member("fLeaves").num_bytes == layout.leaf_bytes

    def _skim(self, model: Any, heading: bytes, parent: Any) -> Any:
        """By uproot's own model, an object's numbers without the objects inside it."""
        cursor = self._cursor.copy()
        cursor.move_to(self._places[heading] - _BYTE_COUNT)
        return model.read(self._chunk, cursor, {}, _Skipped, self._key.file, parent)

    def array(self, name: str, start: int, stop: int) -> np.ndarray:
        from uproot.interpretation.library import NumPy

        if (kind := self._layout.interpretations.get(name)) is None:
            kind = self._layout.interpretations[name] = self._key.get()[name].interpretation
        branch = self._skim(*self._layout.branches[name], self._tree)
        # `branch.array` does the same, but takes longer to set up than a job's basket to read.
        edges, stop, parts = branch.entry_offsets, min(stop, self.entries), {}
        for k, (first, end) in enumerate(pairwise(edges)):
            if start < end and first < stop:
                basket = branch.basket(k)
                stored = basket.data, basket.byte_offsets, basket, branch, branch.context
                parts[k] = kind.basket_array(*stored, basket.member("fKeylen"), NumPy(), {})
        return kind.final_array(parts, start, stop, edges, NumPy(), branch, {})


class _Layout:
    """What trees with the same branches share. It holds nothing of their entries or baskets."""

    def __init__(self, tree: Any, record: bytes) -> None:
        headings = {}

        def note(model: Any) -> tuple[type, bytes]:
            """A heading is an object's version, name and title, as they are stored."""
            while (named := model.bases[0]).classname != "TNamed":
                model = named
            start = model.cursor.index + _BYTE_COUNT
            headings[start] = record[start : named.cursor.index + named.num_bytes]
            return type(model), headings[start]

        self.tree = note(tree)
        self.widths = {branch.name: _width(branch) for branch in tree.branches}
        self.branches = {name: note(tree[name]) for name in self.widths}
        for leaf in tree.member("fLeaves"):
            note(leaf)
        self.headings = [headings[start] for start in sorted(headings)]
        self.leaf_bytes = tree.member("fLeaves").num_bytes  # which grows with their number
        self.interpretations: dict[str, Any] = {}


class _Skipped(tuple):
    """Given to a model as its file, it stands for every class, and steps over each object."""

    options: ClassVar = {"minimal_ttree_metadata": True}
    num_bytes: int

    @classmethod
    def class_named(cls, *_: object) -> type:
        return cls

    @classmethod
    def read(cls, chunk: Any, cursor: Any, context: dict, *_: object, **__: object) -> _Skipped:
        self, start = cls(), cursor.index
        cursor.skip_over(chunk, context)
        self.num_bytes = cursor.index - start
        return self

    def member(self, *_: object, **__: object) -> None:
        """It has none."""

    has_member = member


Trees = Callable[[str], Tree | None]


def read[Result](path: Path, use: Callable[[Trees], Result]) -> Result:
    """What `use` makes of a file's trees, which it asks for by name."""
    import uproot  # late: it is slow to import

    try:
        # As a mapping, so that a colon in the name is not taken for a path inside the file.
        with uproot.open({path: None}, handler=uproot.MemmapSource, array_cache=None) as file:
            if file.file.fEND > path.stat().st_size:
                raise EOFError
            return use(lambda name: Tree(file.key(name)) if name in file else None)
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
