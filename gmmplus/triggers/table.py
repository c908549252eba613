"""Many files of one network as one table, with its livetime and injections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.production import ZERO_LAG, Columns, Production, Source


@dataclass(frozen=True)
class TriggerSet:
    """The columns are those of a `Production`, plus `file`, an index into `sources`.

    In a simulation, a trigger's `injection` is a label of `injections`, or -1.
    """

    sources: tuple[Source, ...]
    triggers: pd.DataFrame
    livetime: pd.DataFrame | None
    injections: pd.DataFrame | None

    @property
    def detectors(self) -> tuple[str, ...]:
        return self.sources[0].detectors

    @property
    def network(self) -> str:
        return "".join(self.detectors)

    @property
    def rho(self) -> str | None:
        return next((source.rho for source in self.sources if source.rho), None)

    @property
    def name(self) -> str:
        """For messages."""
        others = len(self.sources) - 1
        return f"{self.sources[0].path}" + (f" and {others} more" if others else "")

    @property
    def times(self) -> np.ndarray:
        """GPS time in each detector's own data, shape (triggers, detectors)."""
        return detector_times(self.triggers)

    @property
    def segments(self) -> np.ndarray:
        """The (start, stop) of each job; none if the files do not say."""
        if self.livetime is None:
            return np.empty((0, 2))
        jobs = self.livetime[["start[0]", "span"]].dropna().drop_duplicates()
        return np.cumsum(jobs.to_numpy(), axis=1)

    @property
    def background_seconds(self) -> float:
        rows = self.livetime
        return 0.0 if rows is None else float(rows["live"][rows["slide"] != ZERO_LAG].sum())

    def slide_seconds(self, slide: int = ZERO_LAG) -> float:
        rows = self.livetime
        return 0.0 if rows is None else float(rows["live"][rows["slide"] == slide].sum())

    def require(self, names: Iterable[str]) -> None:
        names = list(names)
        for source in self.sources:
            source.require(names)

    def where(self, keep: np.ndarray | pd.Series) -> "TriggerSet":
        """Fewer triggers, over the same livetime and injections."""
        return self if keep.all() else replace(self, triggers=self.triggers[keep])

    def during(self, start: float, end: float) -> "TriggerSet":
        """The jobs between two GPS times, by the first detector's clock."""
        livetime, injections = self.livetime, self.injections
        inside = self.triggers["time[0]"].between(start, end, "left")
        if livetime is not None and (start, end) != (-np.inf, np.inf):
            first, last = livetime["start[0]"], livetime["start[0]"] + livetime["span"]
            whole = (first >= start) & (last <= end)
            if not (whole | (last <= start) | (first >= end)).all():
                raise InputError(
                    f"{self.name}: a job's livetime cannot be divided at {start:.0f} or {end:.0f}. "
                    "Begin and end each period between jobs."
                )
            livetime = livetime[whole]
        if injections is not None:
            injections = injections[injections["injection_time"].between(start, end, "left")]
        return replace(self.where(inside), livetime=livetime, injections=injections)


def detector_times(triggers: pd.DataFrame) -> np.ndarray:
    """Shape (triggers, detectors); a table that names no detector has one time."""
    return np.array([triggers[name] for name in triggers if name.startswith("time[")]).T


def combine(productions: Sequence[Production]) -> TriggerSet:
    """Join files that belong together, and refuse those that do not."""
    sources = tuple(production.source for production in productions)
    _refuse_mixed(sources, "networks", ["".join(source.detectors) for source in sources])
    _refuse_mixed(sources, "definitions of rho[0]", [source.rho for source in sources])
    _refuse_mixed(sources, "kinds of run", [_kind(production) for production in productions])
    triggers = _stack([production.triggers for production in productions])
    assert triggers is not None
    livetime = _stack([production.livetime for production in productions])
    injections = _stack([production.injections for production in productions])
    if livetime is not None:
        dated = livetime[livetime["start[0]"].notna()]
        _refuse_repeats(sources, dated, [*dated.filter(like="start[").columns, "shifts"])
    if injections is not None:
        _refuse_repeats(sources, injections, ["injection_time", "factor", "waveform", "hrss"])
        key = ["file", "run", "factor", "injection_time"]
        _refuse_repeats(sources, injections, key)
        labels = pd.MultiIndex.from_frame(injections[key])
        triggers = triggers.copy()  # in one piece, as pandas wants a wide table before it grows
        triggers["injection"] = labels.get_indexer(pd.MultiIndex.from_frame(triggers[key]))
    elif len(sources) > 1 and (livetime is None or len(dated) < len(livetime)):
        # With no job times to go by, only the triggers can show a repeat.
        _refuse_repeats(sources, triggers, list(triggers.columns.difference(["file", "entry"])))
    return TriggerSet(sources, triggers, livetime, injections)


def _kind(production: Production) -> str:
    if production.injections is not None:
        return "a simulation"
    return "without livetime" if production.livetime is None else "a background run"


def _stack(parts: Sequence[Columns | None]) -> pd.DataFrame | None:
    tables = [part for part in parts if part is not None]
    if not tables:
        return None
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in shared}
    sizes = [len(table["run"]) for table in tables]
    columns["file"] = np.repeat(np.arange(len(tables), dtype=np.int32), sizes)
    return pd.DataFrame(columns, copy=False)


def _refuse_mixed(sources: Sequence[Source], what: str, values: Sequence[str | None]) -> None:
    examples = {v: source.path for source, v in zip(sources, values, strict=True) if v is not None}
    if len(examples) > 1:
        listed = " and ".join(f"{path} ({value})" for value, path in list(examples.items())[:2])
        raise InputError(f"{listed} are of different {what}. Give them separately.")


def _refuse_repeats(sources: Sequence[Source], rows: pd.DataFrame, key: list[str]) -> None:
    fingerprints = pd.util.hash_pandas_object(rows[key], index=False)
    repeats = fingerprints[fingerprints.duplicated()]
    if len(repeats):
        first, second = rows["file"][fingerprints == repeats.iloc[0]].iloc[:2]
        raise InputError(
            f"{sources[first].path} and {sources[second].path} hold the same job, "
            "which would count twice. Give each job once."
        )
