"""Which of a model's periods scores each trigger, and which periods are searched as one."""

from collections.abc import Sequence

import numpy as np

from gmmplus.errors import InputError
from gmmplus.model import Model, Period
from gmmplus.search.inputs import require_alike
from gmmplus.triggers import TriggerSet
from gmmplus.triggers.expressions import attributes_of
from gmmplus.triggers.production import LATEST_GPS
from gmmplus.triggers.segments import covered
from gmmplus.triggers.selection import Vetoes, select


def divide(
    networks: Sequence[TriggerSet], model: Model, vetoes: Vetoes, only: Period | None = None
) -> dict[str, TriggerSet]:
    """By period's name, the triggers of its network that are nearest to it in time, selected."""
    shares = {}
    for found in networks:
        everyone = [only] if only else model.periods
        periods = [p for p in everyone if found.network in ("", p.network) or not p.network]
        for period in periods or everyone:
            require_alike(found, period, "the model")
            found.require(attributes_of(*period.features))
        if len({period.network for period in periods}) > 1:
            raise InputError(
                f"{found.name}: could be of several of the model's networks. Set `detectors`, "
                "and give each detector's time."
            )
        periods.sort(key=lambda period: period.span[0])
        between = np.array([period.span for period in periods]).ravel()[1:-1].reshape(-1, 2)
        edges = np.r_[-LATEST_GPS, between.mean(axis=1), LATEST_GPS]
        for k, period in enumerate(periods):
            if (share := found.during(edges[None, k : k + 2])).empty and len(periods) > 1:
                continue
            if period.name in shares:
                raise InputError(
                    f"{found.name}: is not of one network with the rest. Give it alone."
                )
            shares[period.name] = select(share, model.cut, vetoes)
    return shares


def analyses(periods: Sequence[Period]) -> dict[str, str]:
    """Each period's analysis, by name. Networks are searched as one, unless any overlap in time."""
    overlap = any(
        a.network != b.network and covered(a.segments, b.segments).sum() > 0
        for a in periods
        for b in periods
    )
    together = "+".join(dict.fromkeys(period.network for period in periods)) or "all"
    return {period.name: period.network if overlap else together for period in periods}
