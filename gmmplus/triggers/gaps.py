"""Jobs and slides that have livetime or injections, but whose triggers are not there.

Either may be empty by chance, so this refuses only a gap that chance cannot explain.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.production import ZERO_LAG, Source
from gmmplus.triggers.table import detector_times

_CHANCE = 1e-6
_HARMLESS = 0.01  # a gap of less than this share of the exposure moves no figure
_LEAST_SCATTER = 0.1  # the variance of jobs' rates over their mean squared, however alike they seem
_DOUBT = 2  # empty jobs may be this much commoner than the others' scatter suggests


def refuse_in_background(
    sources: Sequence[Source],
    triggers: pd.DataFrame,
    livetime: pd.DataFrame,
    job_of_trigger: np.ndarray,
    job_of_row: np.ndarray,
) -> None:
    seconds = np.bincount(job_of_row, livetime["live"])
    slid, slid_row = triggers["slide"] != ZERO_LAG, livetime["slide"] != ZERO_LAG
    rate = np.bincount(job_of_trigger, slid, len(seconds)) / np.maximum(seconds, 1)
    due = rate[job_of_row] * livetime["live"].to_numpy() * slid_row.to_numpy()
    _refuse_in_slides(sources, triggers, livetime, due)
    if np.bincount(job_of_trigger, minlength=len(seconds)).all():
        return
    # One glitch recurs in many slides, so it is the distinct ones that come by chance.
    moments = job_of_trigger * 2**33 + detector_times(triggers).T.astype(np.int64) % 2**33
    glitches = [np.bincount(np.unique(each) >> 33, minlength=len(seconds)) for each in moments]
    _refuse(sources, livetime, job_of_row, np.min(glitches, axis=0), seconds)


def _refuse_in_slides(
    sources: Sequence[Source], triggers: pd.DataFrame, livetime: pd.DataFrame, due: np.ndarray
) -> None:
    """`due` is what each row of livetime would hold at its job's rate."""
    keys = [
        (x["file"].to_numpy(np.int64) << 40) + x["slide"].to_numpy().clip(0)
        for x in (livetime, triggers)
    ]
    slide, known = pd.factorize(keys[0])
    exposure = np.bincount(slide, due)
    exposure[exposure < 1] = 0  # these are empty by right, and may be millions
    counts = np.bincount(pd.Index(known).get_indexer(keys[1]), minlength=len(known))
    _refuse(sources, livetime, slide, counts, exposure, "slide")


def refuse_in_simulation(
    sources: Sequence[Source], triggers: pd.DataFrame, injections: pd.DataFrame
) -> None:
    """Each amplitude of a job is run by itself, and a faint one is empty by right."""
    found = pd.Series(injections.index.isin(triggers["injection"]), injections.index)
    job = injections.groupby(["file", "run", "factor"]).ngroup().to_numpy()
    counts = np.bincount(job, found)
    if counts.all():
        return
    snr = injections["snr"].fillna(injections["target_snr"])
    loudness = snr.fillna(injections["hrss"]).fillna(1 / injections["distance"]).fillna(1)
    alike = found.groupby([injections["waveform"], np.log2(loudness.clip(1e-30)).round(1) // 0.5])
    _refuse(sources, injections, job, counts, np.bincount(job, alike.transform("mean")))


def _refuse(
    sources: Sequence[Source],
    rows: pd.DataFrame,
    job: np.ndarray,
    counts: np.ndarray,
    exposure: np.ndarray,
    noun: str = "job",
) -> None:
    """Counts follow a negative binomial: Poisson's, at rates that scatter as the full jobs' do."""
    jobs = np.flatnonzero(exposure)
    counts, exposure = counts[jobs], exposure[jobs]
    empty = counts == 0
    if empty.all() or exposure[empty].sum() <= _HARMLESS * exposure.sum():
        return
    from scipy.special import pdtrc  # late: most inputs have no gap

    rate = counts.sum() / exposure.sum()
    usual = exposure[~empty] * counts.sum() / exposure[~empty].sum()
    scatter = (((counts[~empty] - usual) ** 2).sum() - usual.sum()) / (usual**2).sum()
    scatter = max(scatter, _LEAST_SCATTER)
    chance = (1 + scatter * rate * exposure) ** (-1 / scatter)
    # Short jobs are often empty, and would hide the long ones: so try each as the shortest.
    order = np.argsort(chance)
    seen, due = np.cumsum(empty[order]), _DOUBT * np.cumsum(chance[order])
    if pdtrc(seen - 1, due)[seen > 0].min() < _CHANCE:
        row = rows[job == jobs[order[empty[order]][0]]].iloc[0]
        raise InputError(
            f"{sources[int(row['file'])].path}: has no trigger of {noun} "
            f"{row['run' if noun == 'job' else noun]:.0f}, and {empty.sum()} of {len(empty)} "
            f"{noun}s have none, which chance cannot explain. Merge the jobs again, or take the "
            "missing ones out of its companion."
        )
