"""The report's part for reviewers: each question's answer in a line, and its picture."""

from typing import Any

import numpy as np

from gmmplus.model import Period
from gmmplus.report import review_plots as plots
from gmmplus.report.gallery import Gallery
from gmmplus.review.overtraining import Overtraining, overtraining
from gmmplus.review.steadiness import outliers, steadiness
from gmmplus.review.tail import Tail, tail
from gmmplus.triggers.lists import GLITCH_TIME

LISTED = 10  # glitches on the page; the file has them all
TAIL = 0.01  # the share of held-out background above the T at which the two are compared


def describe(period: Period, candidates: np.ndarray, gallery: Gallery) -> dict[str, Any]:
    """`candidates` are zero-lag times."""
    bins, loudest, fitted = steadiness(period), tail(period, candidates), overtraining(period)
    label = period.label
    return {
        "steady": _on_steadiness(outliers(bins), set(bins["kind"])),
        "steadiness": gallery.keep(plots.steadiness(bins), f"steadiness-{label}"),
        "bins": gallery.keep_table(bins, f"steadiness-{label}-bins"),
        "made_of": _on_tail(loudest),
        "tail": gallery.keep(plots.tail(loudest.glitches), f"tail-{label}"),
        "thresholds": loudest.thresholds,
        "glitches": loudest.glitches[:LISTED].rename(columns={GLITCH_TIME: "GPS time"}),
        "list": gallery.keep_table(loudest.glitches, f"glitches-{label}"),
        "overtrained": _on_overtraining(fitted),
        "overtraining": gallery.keep(plots.overtraining(fitted), f"overtraining-{label}"),
    }


def _on_steadiness(odd: list[str], kinds: set[str]) -> str:
    if odd:
        return f"No. These stand out: {'; '.join(odd)}."
    if kinds == {"fold"}:
        return "No fold stands out. The model lacks the times of its livetime, to test more."
    return "Yes. No minute, lag, chunk or fold stands out."


def _on_tail(found: Tail) -> str:
    glitches, first = found.glitches, found.commonest
    where = f"{first['detector']} at GPS {first[GLITCH_TIME]:.2f}".strip()
    line = f"The loudest {glitches['triggers'].sum()} triggers come from {len(glitches)} glitches. "
    if found.recurring:
        line += f"One recurring glitch stands out: {where}, in {first['triggers']} of them."
    else:
        line += f"None stands out: the commonest is in {first['triggers']} of them."
    if near := glitches["near_candidate"].sum():
        line += f" Within a second of a zero-lag candidate: {near}."
    return line


def _on_overtraining(found: Overtraining) -> str:
    (name, feature), gap = found.misfits.idxmax(), found.misfits.max()
    line = f"The worst fit is to the {name}'s {feature}, {gap:.0%} off in cumulative share."
    if len(found.statistics) < 2:
        return f"The model keeps too few of its training triggers to compare. {line}"
    (trained, held), signals = found.statistics["background"], found.statistics["signal"]
    level = np.quantile(held, 1 - TAIL)
    shares = [np.mean(each > level) for each in (trained, *signals)]
    return (
        f"A T that passes {TAIL:.0%} of held-out background passes {shares[0]:.2%} of it in "
        f"training, and {shares[1]:.0%} of signals in training against {shares[2]:.0%} held out. "
        f"Every rate uses held-out triggers alone. {line}"
    )
