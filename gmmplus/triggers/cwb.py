"""cWB's ROOT files, per job or merged."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from gmmplus.errors import InputError
from gmmplus.threads import map_threads
from gmmplus.triggers.paths import companion
from gmmplus.triggers.production import (
    CUSTOMARY_ORDER,
    Columns,
    Production,
    Source,
    rho_definition,
    slide_number,
)

_PLUGIN = "Run cWB with its plugin CWB_Plugin_QLveto.C, which writes Qveto and Lveto"
_VETO_FLAG = re.compile(r"veto_(cat2|cat3|hveto)_")  # the three that cWB's reports apply
_ESSENTIAL = ("run", "time", "lag", "slag", "type", "factor")


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A `wave_` file with its livetime or its injections."""
    with _opened(path, "waveburst") as file:
        tree = file["waveburst"]
        widths = {branch.name: _width(branch) for branch in tree.branches}
        if missing := [name for name in _ESSENTIAL if name not in widths]:
            raise InputError(f"{path}: has no `{missing[0]}` branch. Use a file from cWB 6.")
        n = widths["lag"] - 1
        flags = [name for name in widths if _VETO_FLAG.match(name)]
        named = {name.partition("[")[0] for name in wanted} | {"rho", "ecor", "penalty"}
        # Never the whole tree: uproot cannot decode its sky maps.
        names = [name for name in {*_ESSENTIAL, *flags, *named} if widths.get(name, -1) >= 0]
        branches = _arrays(tree, names)
        network = tuple(detectors or _detector_names(file, n))
        if len(network) != n:
            raise InputError(f"{path}: holds {n} detectors, not {len(network)}. Mend `detectors`.")
        livetime, injections = _exposure(path, file, n, bool(branches["type"][:, 1].any()))

    lacks = {"Qveto": f"{_PLUGIN}.", "Lveto": f"{_PLUGIN}, or drop it from `features`."}
    if "Qveto" in widths and (widths["Qveto"] != 4 or "Wveto" in widths):
        lacks["Qveto"] = f"Its Qveto has an older layout, with no quality factor. {_PLUGIN}."
        del widths["Qveto"]
    widths["time"] = n  # the rest are injection times
    slots = {
        f"{name}[{i}]" if width else name: (name, i if width else ...)
        for name, width in widths.items()
        for i in range(width or 1)  # none for a width of -1
    }
    kept = dict.fromkeys([*(f"time[{i}]" for i in range(n)), *wanted, "rho[0]", "ecor", "penalty"])
    triggers = {name: branches[slots[name][0]][:, slots[name][1]] for name in kept if name in slots}
    vetoed = np.zeros(len(branches["run"]), bool)
    for flag in flags:
        vetoed |= (branches[flag] == 0) == flag.startswith("veto_cat2")  # for cat2, 1 means keep
    triggers |= {
        "run": branches["run"],
        "slide": slide_number(branches["lag"][:, n], branches["slag"][:, n]),
        "entry": np.arange(len(vetoed)),
        "vetoed": vetoed,
    }
    if injections is not None:
        labelled = np.where(branches["type"][:, 1] > 0, branches["time"][:, n], np.nan)
        triggers |= {"factor": branches["factor"], "injection_time": labelled}
    # XGBoost's prediction leaves its probability in rho[2].
    pruned = ".X_" in path.name or ("rho" in branches and bool((branches["rho"][:, 2:] > 0).any()))
    source = Source(path, "cWB", network, frozenset(slots), rho_definition(triggers), lacks, pruned)
    return Production(source, triggers, livetime, injections)


@contextmanager
def _opened(path: Path, tree: str) -> Iterator[Any]:
    try:
        # As a mapping, so that a colon in the name is not taken for a path inside the file.
        with uproot.open({path: None}, handler=uproot.MemmapSource, array_cache=None) as file:
            if file.file.fEND > path.stat().st_size:
                raise EOFError
            if tree not in file:
                raise InputError(f"{path}: has no `{tree}` tree. Use a file as cWB wrote it.")
            yield file
    except InputError:
        raise
    except Exception as error:  # damage surfaces as any error of uproot's or of a decompressor's
        raise InputError(
            f"{path}: unreadable, truncated or not a ROOT file. Copy or merge it again."
        ) from error


def _arrays(tree: Any, names: Sequence[str], **entries: int) -> Columns:
    def read_branch(name: str) -> np.ndarray:
        return tree[name].array(library="np", **entries)

    # Threads pay only where decompression outweighs starting them.
    spread = map_threads if tree.num_entries > 20_000 else map
    return dict(zip(names, spread(read_branch, names), strict=True))


def _width(branch: Any) -> int:
    """The length of a fixed array, 0 for a number and -1 for anything else."""
    leaves = branch.member("fLeaves")
    if branch.classname != "TBranch" or len(leaves) != 1 or leaves[0].classname == "TLeafC":
        return -1
    size = re.fullmatch(r"\w+(?:\[(\d+)\])?", leaves[0].member("fTitle"))
    return int(size[1] or 0) if size else -1


def _detector_names(file: Any, n: int) -> Sequence[str]:
    """They are in no branch, only in objects in the tree's UserInfo that uproot cannot decode."""
    record = file.key("waveburst").get_uncompressed_chunk_cursor()[0].raw_data.tobytes()
    names = re.findall(rb"\x02([A-Z]\d)\x00", record.partition(b"UserInfo")[2])
    return [name.decode() for name in names] if len(names) == n else CUSTOMARY_ORDER[:n]


def _exposure(
    path: Path, file: Any, n: int, injected: bool
) -> tuple[Columns | None, Columns | None]:
    """Livetime or injections, never both: a simulation's `liveTime` is not background."""
    mdc, live = companion(path, "mdc"), companion(path, "live")
    if "mdc" in file:
        return None, _injections(file["mdc"])
    if "liveTime" in file and not injected:
        return _livetime(file["liveTime"], n), None
    if mdc.exists():
        with _opened(mdc, "mdc") as other:
            return None, _injections(other["mdc"])
    if live.exists() and not injected:
        with _opened(live, "liveTime") as other:
            return _livetime(other["liveTime"], n), None
    raise InputError(
        f"{path}: its companion {(mdc if injected else live).name} is missing. "
        "Put it in the same folder; cwb_merge writes it."
    )


def _livetime(tree: Any, n: int) -> Columns:
    parts = []
    for first in range(0, max(tree.num_entries, 1), 10**6):  # an observing run has 10^7 wide rows
        names = ("run", "live", "lag", "slag", "start", "stop")
        rows = _arrays(tree, names, entry_start=first, entry_stop=first + 10**6)
        run, live, lag, slag, start, stop = rows.values()
        parts.append(
            {
                "run": run,
                "slide": slide_number(lag[:, n], slag[:, n]),  # the arrays are padded past n
                "live": live,
                "span": stop[:, 0] - start[:, 0],
                "shifts": (lag[:, :n] * np.pi ** np.arange(n)).sum(axis=1),
                **{f"start[{i}]": start[:, i].copy() for i in range(n)},
            }
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _injections(tree: Any) -> Columns:
    names = ("run", "factor", "time", "name", "strain", "snr")
    run, factor, time, name, strain, snr = _arrays(tree, names).values()
    return {
        "run": run,
        "factor": factor,
        "injection_time": time[:, 0],
        "waveform": name,
        "hrss": strain,
        "snr": np.linalg.norm(snr, axis=1),
    }
