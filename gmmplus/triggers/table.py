"""Many files of one network as one table, with its livetime and injections."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.production import LATEST_GPS, ZERO_LAG, Selection, Source
from gmmplus.triggers.segments import coalesce, covered, intersect, stretches, within

ALWAYS = np.array([[-LATEST_GPS, LATEST_GPS]])


@dataclass(frozen=True)
class TriggerSet:
    """The columns are those of a `Production`, plus `file`, an index into `sources`.

    In a simulation, a trigger's `injection` is a label of `injections`, or -1.
    """

    sources: tuple[Source, ...]
    triggers: pd.DataFrame
    livetime: pd.DataFrame | None = None
    injections: pd.DataFrame | None = None
    stated_seconds: float | None = None  # of slides, by the user's word, where no file says
    limits: np.ndarray = field(default_factory=ALWAYS.copy)  # the time that it is confined to
    dropped: pd.DataFrame | None = None  # a simulation's triggers that were `vetoed`, or else cut

    def __getitem__(self, column: str) -> np.ndarray:
        return self.triggers[column].to_numpy()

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
    def selection(self) -> Selection:
        """That of the files that say theirs."""
        each = [source.selection for source in self.sources]
        return Selection(
            next((one.cuts for one in each if one.cuts is not None), None),
            next((one.flags for one in each if one.flags is not None), None),
        )

    @property
    def checksums(self) -> dict[str, str]:
        """By name, those of all the files that were read."""
        return {name: x for source in self.sources for name, x in source.checksums.items()}

    @property
    def name(self) -> str:
        """For messages."""
        others = len(self.sources) - 1
        return f"{self.sources[0].path}" + (f" and {others} more" if others else "")

    @property
    def simulated(self) -> bool:
        return "injection_time" in self.triggers

    @property
    def empty(self) -> bool:
        tables = self.triggers, self.livetime, self.injections
        return not any(len(table) for table in tables if table is not None)

    @property
    def has_livetime(self) -> bool:
        return self.livetime is not None or bool(self.stated_seconds)

    @property
    def lacks_slides(self) -> bool:
        return not (self.has_livetime or (self["slide"] > ZERO_LAG).any())

    @cached_property
    def times(self) -> np.ndarray:
        """GPS time in each detector's own data, shape (triggers, detectors)."""
        return detector_times(self.triggers)

    @cached_property
    def jobs(self) -> np.ndarray:
        """Each job's (start, stop) on the first detector's clock; none unless all are known."""
        if self.livetime is None or self.livetime["span"].hasnans:
            return np.empty((0, 2))
        return np.cumsum(self.livetime[["start[0]", "span"]].drop_duplicates().to_numpy(), axis=1)

    @cached_property
    def segments(self) -> np.ndarray:
        """The time that the run covers: its jobs', or failing that its triggers'."""
        spans = self.jobs if len(self.jobs) else stretches(self["time[0]"])
        return intersect(coalesce(spans), self.limits)

    @property
    def background_seconds(self) -> float:
        if (rows := self.livetime) is None:
            return self.stated_seconds or 0.0
        return float(rows["live"][rows["slide"] != ZERO_LAG].sum())

    def slide_seconds(self, slide: int = ZERO_LAG) -> float:
        rows = self.livetime
        return 0.0 if rows is None else float(rows["live"][rows["slide"] == slide].sum())

    def require(self, names: Iterable[str]) -> None:
        names = list(names)
        for source in self.sources:
            source.require(names)

    def where(self, keep: np.ndarray | pd.Series) -> TriggerSet:
        """Fewer triggers, over the same livetime and injections."""
        return self if keep.all() else replace(self, triggers=self.triggers[keep])

    def slid(self) -> TriggerSet:
        return self.where(self["slide"] != ZERO_LAG)

    def unslid(self) -> TriggerSet:
        return self.where(self["slide"] <= ZERO_LAG)

    def during(self, segments: np.ndarray) -> TriggerSet:
        """What lies in coalesced segments by the first detector's clock, with its livetime."""
        limits = intersect(self.limits, segments)
        if np.array_equal(limits, self.limits):
            return self
        inside = within(self["time[0]"], limits)
        livetime, injections = self.livetime, self.injections
        if self.stated_seconds and 0 < inside.sum() < len(inside):
            raise InputError(
                f"{self.name}: only a part of it is used, and `livetime` is that of all of it. "
                "Give each entry of `periods` its own `livetime`, or add a `live_` table."
            )
        if livetime is not None:
            share = self._share_of_jobs(limits) if len(self.jobs) else self._jobs_among(inside)
            livetime = livetime.assign(live=livetime["live"] * share)[share > 0]
        if injections is not None:
            injections = injections[within(injections["injection_time"].to_numpy(), limits)]
            inside = np.where(  # a trigger goes with its injection
                self.triggers["injection"] < 0,
                inside,
                self.triggers["injection"].isin(injections.index),
            )
        return replace(self.where(inside), livetime=livetime, injections=injections, limits=limits)

    def _share_of_jobs(self, limits: np.ndarray) -> np.ndarray:
        """Lags are circular, so each slide of a job covers all of its time evenly."""
        assert self.livetime is not None
        spans = np.cumsum(self.livetime[["start[0]", "span"]].to_numpy(), axis=1)
        now, before = (covered(spans, each).round(4) for each in (limits, self.limits))
        return np.divide(now, before, out=np.zeros(len(spans)), where=before > 0)

    def _jobs_among(self, inside: np.ndarray) -> np.ndarray:
        """With no times, a job is placed by its triggers, and an empty one shared as the rest."""
        assert self.livetime is not None
        placed = pd.Series(inside).groupby([self[k] for k in ("file", "run")])
        shares = placed.mean()
        if (shares % 1).any():
            raise InputError(
                f"{self.name}: only a part of it is used, and its `live_` table does not say when "
                "its livetime was. Add `start[0]` and `stop[0]` there."
            )
        jobs = pd.MultiIndex.from_frame(self.livetime[["file", "run"]])
        return shares.reindex(jobs).fillna(shares.mean()).to_numpy(float)


def detector_times(triggers: pd.DataFrame) -> np.ndarray:
    """Shape (triggers, detectors); a table that names no detector has one time."""
    return np.array(
        [
            triggers[name].to_numpy()
            for name in triggers.columns.tolist()
            if name.startswith("time[")
        ]
    ).T
