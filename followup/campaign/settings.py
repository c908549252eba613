"""What a campaign injects, and into which noise, validated."""

import itertools
import math
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from followup.settings import EVERY_DETECTOR, ByDetector, ModelOptions, Recipe, Section, Time

NOISE = "noise"  # in the place of a model: nothing is injected
TIME_OFFSET = "time_offset"  # the arrival at the geocentre, in seconds after the trigger
OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"  # a row's status
MOST_LABELS = 1000
MOST_REALISATIONS = 100_000

type Several[Value] = Annotated[
    list[Value],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    Field(min_length=1),
]


class Signals(Section):
    """One signal, a population of them, or a grid of either."""

    model: str = Field(description="The model's name, or noise to inject nothing.")
    label: str = Field(
        "",
        max_length=80,
        coerce_numbers_to_str=True,
        description="Its name in the results; by default the model's. A grid adds its values.",
    )
    parameters: dict[str, Several[float | str]] = Field(
        {},
        description="A value, a prior to draw from, or a list of either for a grid. One that is "
        "left out is drawn from the recovery's prior. time_offset is the arrival time, in seconds "
        "after the trigger.",
    )
    snr: Several[PositiveFloat] | None = Field(
        None, description="Scale each signal to this optimal network SNR; a list makes a grid."
    )
    options: ModelOptions = Field(
        {}, description="The model's options, where they differ from model_options."
    )

    @model_validator(mode="after")
    def _silent_noise(self) -> Self:
        if self.model == NOISE and (self.parameters or self.snr or self.options):
            raise ValueError("noise takes no parameters, snr or options")
        return self

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The values that the grid runs over."""
        return self.parameters | ({"snr": self.snr} if self.snr else {})

    def points(self) -> list[tuple[str, dict[str, Any]]]:
        """The label and the values of each point of the grid."""
        axes = self.axes
        varied = [key for key in axes if len(axes[key]) > 1]
        points = [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]
        return [
            (" ".join([self.label or self.model, *(_named(key, at[key]) for key in varied)]), at)
            for at in points
        ]


class Campaign(Recipe):
    """Many injections, each in many realisations of the noise, each recovered by every model."""

    injections: list[Signals] = Field(  # type: ignore[assignment]
        min_length=1, max_length=MOST_LABELS, description="What to inject."
    )
    realisations: int = Field(
        100, ge=1, le=MOST_REALISATIONS, description="How many of the noise each label gets."
    )
    trigger_time: ByDetector[Several[Time]] = Field(
        {EVERY_DETECTOR: [1.4e9]},
        description="GPS seconds or a UTC date, or a list with one a realisation; by detector for "
        "a time slide. Gaussian noise needs it only to orient the detectors.",
    )
    time_step: float = Field(
        0, ge=0, description="Seconds from one realisation's trigger_time to the next one's."
    )
    bank_size: int = Field(
        65536,
        ge=0,
        le=2**21,
        description="Waveforms in the bank that the realisations share, where a model suits one; "
        "0 for no bank.",
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        description="Realisations in a job, which changes no result. By default a fortieth of "
        "them, up to 100; or one, where a model needs a sampler.",
    )

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        count = sum(math.prod(map(len, each.axes.values())) for each in self.injections)
        if count > MOST_LABELS:
            raise ValueError(
                f"injections: the grids have {count:,} points, and the limit is {MOST_LABELS:,}. "
                "Thin them, or draw from a prior"
            )
        if count * self.realisations > MOST_REALISATIONS:
            raise ValueError(
                f"{count:,} labels of {self.realisations:,} realisations pass the limit of "
                f"{MOST_REALISATIONS:,} in all. Split the campaign"
            )
        labels = Counter(label for each in self.injections for label, _ in each.points())
        if twice := [label for label in labels if labels[label] > 1]:
            raise ValueError(f"injections: `{twice[0]}` occurs twice. Give each its own label")
        return self

    @model_validator(mode="after")
    def _fresh_noise(self) -> Self:
        """Realisations of real strain must not search the same seconds."""
        apart = max(1, 2 * self.time_window)
        if len(set(map(self.simulates, self.detectors))) > 1:
            raise ValueError("data_source must be gaussian for every detector, or for none")
        for name in self.detectors:
            listed = len(self.of("trigger_time", name))
            if listed > 1 and (self.time_step or listed < self.realisations):
                raise ValueError(
                    f"trigger_time lists {listed} times. Set realisations to {listed} or fewer, "
                    "and leave out time_step"
                )
            if self.simulated:
                continue
            real = f"data_source is real strain ({self.of('data_source', name)[0]}), not gaussian"
            if "trigger_time" not in self.model_fields_set:
                raise ValueError(f"{real}, so it needs a trigger_time")
            times = sorted(self.time_of(name, number) for number in range(self.realisations))
            if any(later - time < apart - 1e-5 for time, later in itertools.pairwise(times)):
                raise ValueError(
                    f"{real}, so realisations must lie {apart:g} s or more apart. "
                    "Set time_step, or list their times in trigger_time"
                )
        return self

    @property
    def simulated(self) -> bool:
        return all(map(self.simulates, self.detectors))

    def time_of(self, detector: str, realisation: int) -> float:
        """One realisation's trigger time in one detector."""
        times = self.of("trigger_time", detector)
        return times[realisation] if len(times) > 1 else times[0] + realisation * self.time_step


def _named(key: str, value: float | str) -> str:
    return f"{key}={value if isinstance(value, str) else format(value, '.12g')}"
