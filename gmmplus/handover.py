"""From the search's best candidates to their verdicts."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from followup.errors import FollowupError
from followup.settings import Recipe, Settings
from gmmplus.errors import InputError
from gmmplus.units import YEAR, Duration

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

COLUMNS = ["verdict", "verdict_model", "verdict_note", "followup_report"]
DEFAULT_TOP = 10


class HandoverSettings(Recipe):
    """Which candidates to follow up, and how."""

    ifar: Duration | None = Field(None, description="Follow up those at or past this iFAR.")
    top: int | None = Field(
        None, ge=1, description=f"Follow up at most this many; {DEFAULT_TOP} if ifar is unset too."
    )


def follow_up_candidates(
    candidates: "pd.DataFrame", settings: HandoverSettings, folder: Path
) -> "pd.DataFrame":
    """The ranked table with COLUMNS added, which are empty for a candidate that was not chosen.

    Each chosen candidate gets a folder of its own in `folder`. One that cannot be analysed has the
    verdict `no strain` or `failed`, and the cause as its note.
    """
    from followup.analysis import check
    from gmmplus.followups.run import follow_up_all

    check(settings)
    cells = [[""] * len(COLUMNS) for _ in range(len(candidates))]
    places, plans = {}, {}
    for row in _chosen(candidates, settings):
        try:
            plan = _plan(candidates.iloc[row], settings)
            places[row] = folder / _name(plan)
            plans[places[row]] = plan
        except FollowupError as error:
            cells[row] = _cells(error, folder)
    log.info("Following up %d candidates in %s", len(plans), folder)
    outcomes = follow_up_all(plans)
    for row, place in places.items():
        cells[row] = _cells(outcomes[place], place)
        log.info("%s: %s. %s", place.name, cells[row][0], cells[row][2])
    return candidates.assign(**{name: [row[i] for row in cells] for i, name in enumerate(COLUMNS)})


def _chosen(candidates: "pd.DataFrame", settings: HandoverSettings) -> list[int]:
    if settings.ifar is None:
        return list(range(len(candidates)))[: settings.top or DEFAULT_TOP]
    past = candidates["ifar_years"].to_numpy() >= settings.ifar / YEAR
    return past.nonzero()[0].tolist()[: settings.top]


def _plan(candidate: "pd.Series", settings: HandoverSettings) -> Settings:
    """The settings for one candidate, in those of the detectors that the search used for it."""
    detectors = [name for name in settings.detectors if name in candidate["network"]]
    if len(detectors) < 2:
        raise FollowupError(f"`detectors` must name two of its network, {candidate['network']}.")
    times = {name: float(candidate[f"time_{name}"]) for name in detectors}
    recipe = {name: getattr(settings, name) for name in Recipe.model_fields}
    recipe.update(detectors=detectors, trigger_time=times)
    return Settings.model_construct(**recipe)  # valid already; paths must not be resolved twice


def _name(settings: Settings) -> str:
    """Every detector's time, since one detector's recurs in many slides."""
    return "_".join(f"{name}-{time:.3f}" for name, time in settings.trigger_time.items())


def _cells(outcome: dict[str, Any] | Exception, place: Path) -> list[str]:
    from followup.data.strain import NoStrainError

    if isinstance(outcome, dict):
        verdict = outcome["verdict"]
        page = str(place / "report.html")
        return [verdict["label"], verdict["model"] or "", verdict["reasons"][0], page]
    expected = isinstance(outcome, FollowupError | InputError)
    label = "no strain" if isinstance(outcome, NoStrainError) else "failed"
    return [label, "", str(outcome) if expected else repr(outcome), ""]
