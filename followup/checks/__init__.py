"""Tests of fitted models: `predictive` of one, `degeneracy` of two, and their `diagnosis`."""

from dataclasses import dataclass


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
