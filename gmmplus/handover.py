"""Which of the search's candidates go to the follow-up, and with what settings."""

from typing import TYPE_CHECKING

from pydantic import Field

from followup.errors import FollowupError
from followup.settings import Recipe, Settings
from gmmplus.units import YEAR, Duration

if TYPE_CHECKING:
    import pandas as pd

FOLDER = "followup"  # beside the table of candidates
DEFAULT_TOP = 10


class HandoverSettings(Recipe):
    """Which candidates to follow up, and how."""

    ifar: Duration | None = Field(None, description="Follow up those at or past this iFAR.")
    top: int | None = Field(
        None, ge=1, description=f"Follow up at most this many; {DEFAULT_TOP} if ifar is unset too."
    )


def chosen(candidates: "pd.DataFrame", settings: HandoverSettings) -> list[int]:
    """The rows of the largest iFARs, of whichever analysis."""
    years = candidates["ifar_years"].reset_index(drop=True)
    years = years[years >= (settings.ifar or 0) / YEAR].sort_values(ascending=False, kind="stable")
    return years.index[: settings.top or (None if settings.ifar else DEFAULT_TOP)].tolist()


def settings_for(candidate: "pd.Series", settings: HandoverSettings) -> Settings:
    """The settings for one candidate, in those of the detectors that the search used for it."""
    detectors = [name for name in settings.detectors if name in candidate["network"]]
    if len(detectors) < 2:
        raise FollowupError(f"`detectors` must name two of its network, {candidate['network']}.")
    times = {name: float(candidate[f"time_{name}"]) for name in detectors}
    recipe = {name: getattr(settings, name) for name in Recipe.model_fields}
    recipe.update(detectors=detectors, trigger_time=times)
    return Settings.model_construct(**recipe)  # valid already; paths must not be resolved twice


def name_of(settings: Settings) -> str:
    """Every detector's time, since one detector's recurs in many slides."""
    return "_".join(f"{name}-{time:.3f}" for name, time in settings.trigger_time.items())
