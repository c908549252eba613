"""A population is a list of sources, which take turns. Users list their own as `Population`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from followup.errors import FollowupError
from followup.settings import DEFAULT_BAND, ModelOptions, Recipe
from followup.waveforms import Model, get_model
from followup.waveforms.family import Priors
from followup.waveforms.notation import parse_prior
from followup.waveforms.tables import supernova_table

LOWEST = 12.0  # Hz at which a model starts, so that it has faded in by cWB's 16 Hz

Measure = Literal["snr", "hrss", "amplitude"]  # the last is the model's own, or its distance


@dataclass(frozen=True)
class Loudness:
    measure: Measure
    quantile: Callable[[float], float]

    @classmethod
    def of(cls, measure: Measure, prior: str | float) -> Self:
        """From a number, or a prior in bilby's notation."""
        parsed = parse_prior(measure, str(prior), DEFAULT_BAND)
        if not parsed.rescale(1e-12) > 0:
            raise FollowupError(f"{measure} is {prior}. Give it positive values only.")
        return cls(measure, parsed.rescale)


@dataclass(frozen=True)
class Source:
    """Signals of one name. With no `loudness`, they straddle the search's threshold."""

    name: str
    model: Model  # whose priors are those of the draws
    loudness: Loudness | None = None
    lowest: float = LOWEST  # Hz; 0 for a waveform that is finite and brief right down to there
    by_volume: bool = False  # favour directions as sources spread through space do, at one SNR


def with_priors(model: Model, priors: Priors) -> Model:
    dec = model.prior(priors, DEFAULT_BAND)["dec"]  # refuses a name that the model lacks
    if max(abs(dec.rescale(share)) for share in (1e-6, 1 - 1e-6)) > math.pi / 2:
        raise FollowupError(f"dec is {priors['dec']}. Give radians, from -pi/2 to pi/2.")
    return replace(model, priors={**model.priors, **priors})


class Entry(BaseModel):
    """One model or table."""

    model_config = Recipe.model_config

    model: str | None = Field(None, description="A model of the follow-up.")
    file: Path | None = Field(None, description="Or a table of time, h+ and hx at 10 kpc.")
    label: str = Field(
        "",
        coerce_numbers_to_str=True,
        description="Its name in the lists; by default the model's or the file's.",
    )
    options: ModelOptions = Field({}, description="The model's options.")
    parameters: dict[str, float | str] = Field(
        {}, description="A value or a prior, where the model's default prior is not wanted."
    )
    snr: float | str | None = Field(None, description="The network SNR: a value or a prior.")
    hrss: float | str | None = Field(None, description="Or the source's hrss, likewise.")

    @field_validator("file")
    @classmethod
    def _beside_config(cls, file: Path | None, info: ValidationInfo) -> Path | None:
        return file and (info.context or {}).get("folder", Path()) / file

    @model_validator(mode="after")
    def _one_waveform(self) -> Self:
        if (self.model is None) == (self.file is None) or (self.file and self.options):
            raise ValueError("give either a model, with any options, or a file")
        return self

    def source(self) -> Source:
        model = (
            supernova_table(self.file) if self.file else get_model(str(self.model), **self.options)
        )
        model, name = with_priors(model, self.parameters), self.label or model.name
        asked: dict[Measure, float | str | None] = {"snr": self.snr, "hrss": self.hrss}
        asked["amplitude"] = self.parameters.get(model.amplitude)
        given = [Loudness.of(key, prior) for key, prior in asked.items() if prior is not None]
        if len(given) > 1:
            raise FollowupError(
                f"{name}: snr, hrss and the parameter {model.amplitude} each set the loudness. "
                "Give only one."
            )
        return Source(name, model, given[0] if given else None)


class Population(BaseModel):
    """Signals of the user's choice."""

    model_config = Recipe.model_config

    injections: list[Entry] = Field(
        min_length=1, max_length=1000, description="What to inject; the entries take turns."
    )
