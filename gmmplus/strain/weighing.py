"""Triggers to their weights, by jobs. A trigger that was weighed once is never weighed again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from followup.coherence import shape_of
from followup.coherence.contest import weigh
from followup.coherence.cut import Cut
from followup.data.stretch import BAND, RATE
from gmmplus.errors import InputError
from gmmplus.jobs import Job, runnable, store
from gmmplus.jobs.local import run_all
from gmmplus.ranking.second_stage import ATTRIBUTES
from gmmplus.settings import Settings
from gmmplus.strain import FOLDER
from gmmplus.strain.blocks import BLOCK, Block, Sources
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.production import ZERO_LAG

BATCH = 20_000  # triggers in a job: a minute or two
SLIDE_STEP = 0.25  # seconds, of which every slide must be a multiple
LONGEST_DELAY = 0.05  # seconds: light across the Earth, and a little
_STRAYS = 0.01  # the share of triggers that may lie further from any such slide, unweighed
_FREQUENCIES = (BAND[0] + 4, RATE / 2)  # Hz: lower ones are raised, and higher ones not weighed


@dataclass(frozen=True)
class Group:
    """The triggers whose detectors' times lie in the same blocks."""

    rows: np.ndarray
    blocks: list[Job]
    place: str  # the folder of their results, named after all that those rest on


class Weighing:
    """Of one set of triggers. A simulation's strain is `strain` plus factor times `mdc`."""

    def __init__(self, found: TriggerSet, settings: Settings) -> None:
        if found.simulated and settings.mdc and any(s.format == "pycWB" for s in found.sources):
            raise InputError(
                f"{found.name}: pycWB makes its own signals, which no --mdc can stand for. "
                "Use cWB's simulation=1, or --without-strain."
            )
        sources = Sources(settings)
        self.folder, self.detectors = sources.folder, list(found.detectors)
        self.orders = orders = _orders(found)
        self._names = pd.util.hash_pandas_object(orders, index=False).to_numpy()
        usable = np.isfinite(orders).all(axis=1) & (orders["frequency"] <= _FREQUENCIES[1])
        usable &= bool(settings.mdc) or not found.simulated
        blocks = orders.loc[usable, self.detectors] // (BLOCK * RATE)
        job_for, self.groups = cache(sources.job), []
        for numbers, own in blocks.groupby(self.detectors):
            pairs = zip(self.detectors, map(int, numbers), strict=True)
            jobs = [job for pair in pairs if (job := job_for(*pair, found.simulated))]
            if len(jobs) == len(self.detectors):
                place = f"{FOLDER}/weights/{store.digest([job.key for job in jobs])}"
                self.groups.append(Group(own.index.to_numpy(), jobs, place))

    def jobs(self) -> list[Job]:
        """Those that are still to do, with their inputs ready."""
        jobs, blocks = [], set[Job]()
        for group in self.groups:
            rows = group.rows[~self._kept(group)[0]]
            for batch in np.array_split(rows, math.ceil(len(rows) / BATCH)) if len(rows) else ():
                jobs.append(self._job(group, batch))
                blocks.update(group.blocks)
        # Here, as only this machine need have the frames.
        run_all([job for job in sorted(blocks, key=lambda job: job.name) if not job.done()])
        return jobs

    def results(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights, NaN for want of strain, and the SNR of the `mdc` in each trigger."""
        values = np.full((len(self.orders), _width(self.detectors)), np.nan, np.float32)
        for group in self.groups:
            known, kept = self._kept(group)
            values[group.rows[known]] = kept
        return values[:, :-1], values[:, -1]

    def _job(self, group: Group, rows: np.ndarray) -> Job:
        key = store.digest(group.place, self._names[rows])
        orders = f"{FOLDER}/orders/{key}.npz"
        store.save(self.folder / orders, self.orders.iloc[rows].assign(name=self._names[rows]))
        blocks = dict(zip(self.detectors, (job.name for job in group.blocks), strict=True))
        inputs = [orders, *(name for job in group.blocks for name in job.outputs)]
        arguments = {"orders": orders, "blocks": list(blocks.items())}
        result = f"{group.place}/{key}.npz"
        return Job(self.folder, f"weigh-{key}", _weigh, arguments, inputs, result, key)

    def _kept(self, group: Group) -> tuple[np.ndarray, np.ndarray]:
        """Which of the group's triggers any run has weighed, and their values."""
        paths = sorted((self.folder / group.place).glob("[!.]*.npz"))
        kept = [store.load(path) for path in paths]
        names = np.concatenate([np.empty(0, np.uint64), *(each["names"] for each in kept)])
        values = np.vstack([np.empty((0, _width(self.detectors))), *(x["values"] for x in kept)])
        names, first = np.unique(names, return_index=True)
        places = pd.Index(names).get_indexer(self._names[group.rows])
        return places >= 0, values[first[places[places >= 0]]]


def samples_of(times: np.ndarray) -> np.ndarray:
    """Where to cut each detector, in samples since GPS zero: one moment, but for the slide."""
    slides = np.round((times - times[:, :1]) / SLIDE_STEP) * SLIDE_STEP
    return (np.rint(times[:, :1] * RATE) + slides * RATE).astype(np.int64)


def cuts(
    folder: Path, orders: pd.DataFrame, blocks: Sequence[tuple[str, str]]
) -> Iterator[tuple[Cut, float] | None]:
    """For each order, its cut and the SNR of its `mdc`; or None."""
    opened = [Block(folder, name) for _, name in blocks]
    samples = orders[[detector for detector, _ in blocks]].to_numpy().tolist()
    others = orders[["frequency", "duration", "factor"]].to_numpy(float).tolist()
    for own, (frequency, duration, factor) in zip(samples, others, strict=True):
        found = [cut for block, at in zip(opened, own, strict=True) if (cut := block.cut(at))]
        if len(found) < len(opened):
            yield None
            continue
        series, gains = map(np.array, zip(*found, strict=True))
        signals = factor * series[:, 1:].sum(axis=1)
        yield (
            Cut(series[:, 0] + signals, gains, frequency, duration),
            float(np.linalg.norm(signals)),
        )


@runnable
def _weigh(folder: Path, orders: str, blocks: Sequence[tuple[str, str]]) -> dict[str, np.ndarray]:
    table, detectors = store.load(folder / orders), [detector for detector, _ in blocks]
    values = np.full((len(table), _width(detectors)), np.nan, np.float32)
    for row, found in zip(values, cuts(folder, table, blocks), strict=True):
        if found:
            row[:-1], row[-1] = weigh(found[0], detectors).ravel(), found[1]
    return {"names": table["name"].to_numpy(), "values": values}


def _width(detectors: Sequence[str]) -> int:
    return math.prod(shape_of(len(detectors))) + 1


def _orders(found: TriggerSet) -> pd.DataFrame:
    """All that decides each trigger's weights, besides the strain: where to cut it, and how."""
    found.require(ATTRIBUTES)
    times = found.times
    if times.shape[1] < 2 or times.shape[1] != len(found.detectors):
        raise InputError(
            f"{found.name}: the second stage needs each detector's own time. Add `time_L1`, "
            "`time_H1` and so on, or use --without-strain."
        )
    samples = samples_of(times)
    strays = (np.abs(times - samples / RATE) > LONGEST_DELAY).any(axis=1)
    # A slide that was undone wrongly would look less like a signal than zero lag does.
    if strays[found["slide"] != ZERO_LAG].sum() > _STRAYS * len(times):
        raise InputError(
            f"{found.name}: its detectors' times do not differ by a multiple of {SLIDE_STEP} s and "
            "a signal's delay. Run the search with such a `lagStep`, or use --without-strain."
        )
    return pd.DataFrame(samples, columns=list(found.detectors)).assign(
        frequency=np.where(strays, np.nan, found["frequency[0]"])
        .astype("f4")
        .clip(_FREQUENCIES[0]),
        duration=found["duration[0]"].astype(np.float32),
        factor=np.float32(found["factor"] if found.simulated else 0),
    )
