"""Any ROOT file, through uproot."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import uproot


class File:
    def __init__(self, path: Path) -> None:
        # As a mapping, so that a colon in the name is not taken for a path inside the file.
        self._top = uproot.open({path: None}, handler=uproot.MemmapSource, array_cache=None)
        if self._top.file.fEND > path.stat().st_size:
            raise EOFError

    def close(self) -> None:
        self._top.close()

    def tree(self, name: str) -> "Tree | None":
        return Tree(self._top, name) if name in self._top else None


class Tree:
    def __init__(self, top: Any, name: str) -> None:
        self._tree = top[name]
        self.entries = self._tree.num_entries
        self.widths = {branch.name: _width(branch) for branch in self._tree.branches}
        self.record = top.key(name).get_uncompressed_chunk_cursor()[0].raw_data.tobytes()

    def array(self, name: str, start: int, stop: int) -> np.ndarray:
        return self._tree[name].array(library="np", entry_start=start, entry_stop=stop)


def _width(branch: Any) -> int:
    leaves = branch.member("fLeaves")
    if branch.classname != "TBranch" or len(leaves) != 1 or leaves[0].classname == "TLeafC":
        return -1
    size = re.fullmatch(r"\w+(?:\[(\d+)\])?", leaves[0].member("fTitle"))
    return int(size[1] or 0) if size else -1
