"""One ranking for a period's candidates, slides and injections: by T, or by both stages."""

from dataclasses import dataclass, replace

import numpy as np

from followup.coherence import log_coherence
from gmmplus.errors import InputError
from gmmplus.model import Period
from gmmplus.ranking.second_stage import filled, has_enough, weights_of
from gmmplus.rates.significance import Background
from gmmplus.search import backgrounds, strain
from gmmplus.settings import Settings
from gmmplus.triggers import TriggerSet

RANKS = ("T", "log_coherence", "statistic")


@dataclass(frozen=True)
class Ranker:
    period: Period
    settings: Settings

    def marked(self, found: TriggerSet) -> TriggerSet:
        """With T; and with a second stage, its columns, which are NaN for want of strain."""
        if "T" in found.triggers:
            return found
        columns = {"T": self.period.first_stage.statistic(found.triggers)}
        if self.period.censuses:
            found = strain.weighed(found, self.settings)
            columns["log_coherence"] = log_coherence(weights_of(found.triggers)).astype(np.float32)
            columns["statistic"] = self.period.statistic(found.triggers)
        return replace(found, triggers=found.triggers.assign(**columns))

    def of_slides(self, slides: TriggerSet) -> np.ndarray:
        """The statistic of triggers that are to be a background."""
        if not self.period.censuses:
            return self._first_stage(slides)
        own = self.marked(slides).triggers
        statistic, like = own["statistic"].to_numpy(), own
        if not has_enough(statistic):
            statistic, like = np.full_like(statistic, np.nan), self.period.background
        return filled(own["T"], statistic, like["T"], like["statistic"])

    def against(
        self, rates: Background, slides: TriggerSet, found: TriggerSet
    ) -> dict[str, np.ndarray]:
        """The columns that rank triggers whose background is `rates`."""
        if not self.period.censuses:
            return {"T": self._first_stage(found)}
        if found.simulated and not self.settings.mdc:
            raise InputError(f"{found.name}: its signals are not in the strain. Give --mdc too.")
        found = self.marked(found)
        statistic, rivals = found["statistic"], self.period.background["T"].to_numpy()
        if rates.origin != "stored":
            new = self.marked(backgrounds.new_slides(self.period, slides))
            rivals = new["T"] if rates.origin == "own" else np.r_[rivals, new["T"]]
            if not has_enough(new["statistic"]):  # then these slides support only T's rates
                statistic = np.full_like(statistic, np.nan)
        statistic = filled(found["T"], statistic, rivals, rates.statistic)
        return {"T": found["T"], "log_coherence": found["log_coherence"], "statistic": statistic}

    def _first_stage(self, found: TriggerSet) -> np.ndarray:
        return found["T"] if "T" in found.triggers else self.period.statistic(found.triggers)
