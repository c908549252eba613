"""The units of work in a follow-up, and what each of them finds."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Fit:
    """One model as a signal in the whole network or, if `detector` is set, as a glitch."""

    model: str
    detector: str | None = None

    @property
    def label(self) -> str:
        return f"{self.model}_{self.detector}" if self.detector else self.model


@dataclass(frozen=True)
class Score:
    """The natural log of a Bayes factor against Gaussian noise."""

    log_bayes_factor: float
    log_bayes_factor_error: float
    converged: bool = True


@dataclass(frozen=True)
class Check:
    """A batch of one model's replicates or, if it names two models, their matches."""

    models: tuple[str, ...]
    start: int = 0  # the replicates' numbers, as for a range
    stop: int = 0

    @property
    def label(self) -> str:
        if len(self.models) == 1:
            return f"replicates-{self.models[0]}-{self.start}"
        return f"matches-{'+'.join(self.models)}"


Scores = Mapping[Fit, Score]
