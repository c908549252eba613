"""cWB's ROOT files, per job or merged."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import EllipsisType

import numpy as np
import pandas as pd

from gmmplus.cores import map_threads
from gmmplus.errors import InputError
from gmmplus.io.loading import MAX_ROWS, require_rows
from gmmplus.triggers import root
from gmmplus.triggers.paths import PRUNED, companion, cuts_of
from gmmplus.triggers.production import (
    CUSTOMARY_ORDER,
    Columns,
    Production,
    Selection,
    Source,
    network_of,
    rho_definition,
    slide_number,
)

_PLUGIN = "Run cWB with its plugin CWB_Plugin_QLveto.C, which writes Qveto and Lveto"
_VETO_FLAGS = ("veto_cat2_", "veto_cat3_", "veto_hveto_")  # the three that cWB's reports apply
_SAMPLED, _SAMPLED_SPAN = 40, 3000  # injections of a waveform, and the rows that they may span
_ESSENTIAL = ("run", "time", "lag", "slag", "type", "factor")


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A `wave_` file with its livetime or its injections."""
    return root.read(path, lambda trees: _production(path, trees, wanted, detectors))


def _production(
    path: Path, trees: root.Trees, wanted: Sequence[str], detectors: Sequence[str] | None
) -> Production:
    tree = _checked(path, "waveburst", trees("waveburst"))
    widths = dict(tree.widths)
    if missing := [name for name in _ESSENTIAL if name not in widths]:
        raise InputError(f"{path}: has no `{missing[0]}` branch. Use a file from cWB 6.")
    n = widths["lag"] - 1
    flags = [name for name in widths if name.startswith(_VETO_FLAGS)]
    named = {name.partition("[")[0] for name in wanted} | {"rho", "ecor", "penalty"}
    names = [name for name in {*_ESSENTIAL, *flags, *named} if widths.get(name, -1) >= 0]
    branches = _arrays(tree, names)
    stored = _detector_names(tree, n)
    network = network_of(path, stored or detectors or CUSTOMARY_ORDER[:n], detectors)
    if len(network) != n:
        raise InputError(f"{path}: holds {n} detectors, not {len(network)}. Mend `detectors`.")
    companions, livetime, injections = _exposure(path, trees, n, bool(branches["type"][:, 1].any()))

    lacks = {"Qveto": f"{_PLUGIN}.", "Lveto": f"{_PLUGIN}, or drop it from `features`."}
    if "Qveto" in widths and (widths["Qveto"] != 4 or "Wveto" in widths):
        lacks["Qveto"] = f"Its Qveto has an older layout, with no quality factor. {_PLUGIN}."
        del widths["Qveto"]
    widths["time"] = n  # the rest are injection times
    attributes, slots = _slots(tuple(widths.items()))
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
    ranked = "rho" in branches and (branches["rho"][:, 2:] > 0).any()
    source = Source(
        *(path, "cWB", network, attributes, rho_definition(triggers), lacks),
        pruned=bool(ranked or PRUNED.search(path.name)),
        selection=Selection(cuts_of(path), sorted(flags)),
        companions=companions,
    )
    return Production(source, triggers, livetime, injections)


def _checked(path: Path, name: str, tree: root.Tree | None) -> root.Tree:
    if tree is None:
        raise InputError(f"{path}: has no `{name}` tree. Use a file as cWB wrote it.")
    require_rows(path, tree.entries)
    return tree


@lru_cache(maxsize=8)  # a run's thousands of files share one layout
def _slots(
    widths: tuple[tuple[str, int], ...],
) -> tuple[frozenset[str], Mapping[str, tuple[str, int | EllipsisType]]]:
    """The attributes, such as `rho[0]`, and the branch and column of each."""
    slots = {
        f"{name}[{i}]" if width else name: (name, i if width else ...)
        for name, width in widths
        for i in range(width or 1)  # none for a width of -1
    }
    return frozenset(slots), slots


def _arrays(tree: root.Tree, names: Sequence[str], start: int = 0, stop: int = MAX_ROWS) -> Columns:
    # Threads pay only where decompression outweighs starting them.
    spread = map_threads if tree.entries > 20_000 else map
    return dict(zip(names, spread(lambda name: tree.array(name, start, stop), names), strict=True))


def _detector_names(tree: root.Tree, n: int) -> Sequence[str]:
    """They are in no branch, only in objects of cWB's own class in the tree's UserInfo."""
    names = re.findall(rb"\x02([A-Z]\d)\x00", tree.record.partition(b"UserInfo")[2])
    return [name.decode() for name in names] if len(names) == n else ()


def _exposure(
    path: Path, trees: root.Trees, n: int, injected: bool
) -> tuple[tuple[Path, ...], Columns | None, Columns | None]:
    """Livetime or injections, never both: a simulation's `liveTime` is not background."""
    if tree := trees("mdc"):
        return (), None, _injections(path, tree)
    if not injected and (tree := trees("liveTime")):
        return (), _livetime(path, tree, n), None
    mdc, live = companion(path, "mdc"), companion(path, "live")
    if mdc.exists():
        return (mdc,), None, root.read(mdc, lambda other: _injections(mdc, other("mdc")))
    if live.exists() and not injected:
        return (live,), root.read(live, lambda other: _livetime(live, other("liveTime"), n)), None
    raise InputError(
        f"{path}: its companion {(mdc if injected else live).name} is missing. "
        "Put it in the same folder; cwb_merge writes it."
    )


def _livetime(path: Path, tree: root.Tree | None, n: int) -> Columns:
    tree, parts = _checked(path, "liveTime", tree), []
    for first in range(0, max(tree.entries, 1), 10**6):  # an observing run has 10^7 wide rows
        names = ("run", "live", "lag", "slag", "start", "stop")
        run, live, lag, slag, start, stop = _arrays(tree, names, first, first + 10**6).values()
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


def _injections(path: Path, tree: root.Tree | None) -> Columns:
    tree, names = _checked(path, "mdc", tree), ("run", "factor", "time", "name", "strain", "snr")
    run, factor, time, name, strain, snr = _arrays(tree, names).values()
    unknown = np.full(len(run), np.nan)
    return {
        "run": run,
        "factor": factor,
        "injection_time": time[:, 0],
        "waveform": name,
        "hrss": strain,
        "snr": np.linalg.norm(snr, axis=1),
        "target_snr": unknown,
        "distance": tree.array("distance", 0, MAX_ROWS) if "distance" in tree.widths else unknown,
        "frequency": tree.array("frequency", 0, MAX_ROWS)[:, 0]
        if "frequency" in tree.widths
        else unknown,
    }


def sample_injections(source: Source, waveforms: Collection[str]) -> dict[str, pd.DataFrame]:
    """For some of each waveform: frequency, bandwidth, and the log's hrss and h+ and hx energies.

    The logs of a whole simulation would take longer to read than all else in it.
    """

    def sample(trees: root.Trees) -> dict[str, pd.DataFrame]:
        tree, samples = _checked(path, "mdc", trees("mdc")), {}
        if not {"log", "frequency", "bandwidth"} <= set(tree.widths):
            return {}
        names = pd.Series(tree.array("name", 0, MAX_ROWS))
        for name, rows in names.groupby(names).indices.items():
            if name in waveforms:
                rows = rows[rows < rows[0] + _SAMPLED_SPAN][:_SAMPLED]
                own = _arrays(tree, ("log", "frequency", "bandwidth"), rows[0], rows[-1] + 1)
                log, frequency, bandwidth = (values[rows - rows[0]] for values in own.values())
                words = pd.Series(log).str.split(expand=True).reindex(columns=[1, 12, 13])
                table = words.apply(pd.to_numeric, errors="coerce").set_axis(
                    ["labelled", "plus", "cross"], axis=1
                )
                samples[name] = table.assign(frequency=frequency[:, 0], bandwidth=bandwidth[:, 0])
        return samples

    path = source.exposure
    return root.read(path, sample)
