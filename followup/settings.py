"""What to analyse, validated."""

import math
import os.path
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from followup.text import local_path, read_assignments

EVERY_DETECTOR = "all"  # the key of a source that was given once for the whole network
DEFAULT_BAND = (20.0, 1000.0)  # Hz
DEFAULT_MINIMA = {"G1": 40.0}  # Hz, where a detector's calibration starts above that band
MOST_FREQUENCIES = 2**20  # duration times maximum_frequency: 512 s up to 2048 Hz

# What a batch system and the samplers agree on. It is here so that a DAG needs no bilby.
CHECKPOINT_VARIABLE = "FOLLOWUP_CHECKPOINTS"  # a folder that is kept between a job's starts
CHECKPOINT_EXIT_CODE = 77  # a checkpoint was written: keep it, and start the job again


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path | float) else value


def _as_names(value: Any) -> Any:
    return re.split(r"[,\s]+", value.strip()) if isinstance(value, str) else value


def _by_detector(value: Any) -> Any:
    return value if isinstance(value, dict) else {EVERY_DETECTOR: value}


def _upper_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {key if key == EVERY_DETECTOR else key.upper(): values[key] for key in values}


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a name is listed twice")
    return names


def _gps(value: Any) -> float:
    """GPS seconds, from a number or a UTC date."""
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d", str(value)):
        from gwpy.time import to_gps

        moment = datetime.fromisoformat(str(value).removesuffix("UTC").strip())
        if 1980 < moment.year < 2048:
            return float(to_gps(moment.astimezone(UTC) if moment.tzinfo else moment))
    try:
        if 0 <= float(str(value)) < 2**31:
            return float(value)
    except ValueError:
        pass
    raise ValueError(f"`{value}` is not a time. Write 1126259462.42 or 2015-09-14 09:50:45.42")


def _located(path: str | Path, info: ValidationInfo) -> str:
    expanded = os.path.expanduser(local_path(str(path)))  # noqa: PTH111 (Path's raises for an unknown user)
    return str(Path((info.context or {}).get("folder", ""), expanded).absolute())


def _strain_source(source: str | Path, info: ValidationInfo) -> str:
    keyword = source.lower() if isinstance(source, str) else None
    return keyword if keyword in ("gwosc", "gaussian") else _located(source, info)


def _psd_source(source: str | Path, info: ValidationInfo) -> str:
    """A bare name that is no file beside the config is left for `median` or one of bilby's."""
    if isinstance(source, str) and source.lower() == "median":
        return "median"
    path = _located(source, info)
    is_name = Path(source).name == source and not Path(path).is_file()
    return str(source) if is_name else path


def _option_files(options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    return {
        key: _located(str(value), info) if key.endswith("file") else value
        for key, value in options.items()
    }


def _prior_file(priors: Any, info: ValidationInfo) -> Any:
    """A bilby prior file's lines, as text. They are parsed as a config's are."""
    is_path = isinstance(priors, str | Path)
    return read_assignments(Path(_located(priors, info))) if is_path else priors


type Listed[Value] = Annotated[list[Value], BeforeValidator(_as_list), Field(min_length=1)]
type ByDetector[Value] = Annotated[dict[str, Value], BeforeValidator(_by_detector)]
type Names[Value] = Annotated[list[Value], BeforeValidator(_as_names), AfterValidator(_distinct)]
Detector = Annotated[str, AfterValidator(str.upper)]
Time = Annotated[float, BeforeValidator(_gps)]
Match = Annotated[float, Field(gt=0, lt=1)]
Thresholds = Annotated[Listed[Match], AfterValidator(lambda values: sorted(set(values)))]
StrainSource = Annotated[str | Path, AfterValidator(_strain_source)]
PsdSource = Annotated[str | Path, AfterValidator(_psd_source)]
ModelOptions = Annotated[dict[str, JsonValue], AfterValidator(_option_files)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Injection(Section):
    """A signal to add to the data, or a glitch to add to one detector's."""

    model: str = Field(description="The model's name.")
    parameters: dict[str, float] = Field(
        {}, description="Every parameter of the model; geocent_time defaults to the trigger time."
    )
    snr: float | None = Field(None, gt=0, description="Scale the signal to this network SNR.")
    options: ModelOptions = Field({}, description="The model's options.")
    detector: Detector | None = Field(
        None, description="Add h+ to this detector alone, as a glitch. It takes no ra, dec or psi."
    )


class Recipe(Section):
    """How to follow up a candidate, whatever its time."""

    detectors: Names[Detector] = Field(
        min_length=1,
        max_length=3,
        description="One to three of H1, L1, V1, K1, G1 and bilby's others.",
    )
    data_source: ByDetector[Listed[StrainSource]] = Field(
        description="Files, folders, globs or frame caches; or gwosc; or gaussian. "
        "Once for all detectors, or by detector."
    )
    psd_source: ByDetector[PsdSource] = Field(
        {EVERY_DETECTOR: "median"},
        description="median, a PSD or ASD file, or the name of one of bilby's curves, such as "
        "aLIGO_O4_high or AdV. Once for all detectors, or by detector.",
    )
    model_names: Names[str] = Field(
        ["cusp", "kink", "sine_gaussian", "bbh"],
        min_length=1,
        max_length=20,
        description="The models to compare.",
    )
    channels: dict[str, str] = Field(
        {}, description="The strain channel by detector, where a file has several."
    )
    duration: float | None = Field(
        None,
        ge=1,
        le=512,
        description="Whole seconds to analyse; by default, enough for the longest "
        f"template. Times maximum_frequency, it is at most {MOST_FREQUENCIES:,}.",
    )
    minimum_frequency: ByDetector[PositiveFloat | None] = Field(
        {},
        description="In Hz, once for all detectors or by detector; by default 20 (40 in G1), or "
        "where a supplied PSD starts.",
    )
    maximum_frequency: float | None = Field(
        None,
        gt=0,
        le=8192,
        description="In Hz; by default 1000, or where a supplied PSD ends, or 0.875 of "
        "the strain's Nyquist frequency.",
    )
    time_window: float = Field(
        0.1,
        gt=0,
        le=4,
        description="The arrival time at the geocentre is uniform within this many "
        "seconds of the trigger.",
    )
    psd_duration: float = Field(
        128, ge=8, le=4096, description="Seconds round the segment that a median PSD may use."
    )
    priors: dict[str, Annotated[dict[str, float | str], BeforeValidator(_prior_file)]] = Field(
        {},
        description="By model: a bilby prior file or, by parameter, a prior in bilby's "
        "notation or a fixed value.",
    )
    model_options: dict[str, ModelOptions] = Field(
        {}, description="By model, such as {bbh: {approximant: IMRPhenomXPHM}}."
    )
    injections: list[Injection] = Field(
        [], max_length=100, description="Signals to add to the data."
    )
    remove_glitches: bool = Field(
        True,
        description="Take the loud glitches beside a candidate out of its strain. "
        "Campaigns never do.",
    )
    engine: str = Field(
        "auto", description="auto, marginalised, or one of bilby's samplers, such as dynesty."
    )
    sampler_settings: dict[str, JsonValue] = Field({}, description="For bilby.run_sampler.")
    error: float = Field(0.1, gt=0, le=1, description="The standard error wanted on each ln B.")
    checks: Literal["auto", "always", "never"] = Field(
        "auto",
        description="When to run predictive checks and matches: auto, if Bayes factors cannot "
        "choose between models; always, for every model; or never.",
    )
    replicates: int = Field(
        200, ge=20, le=10_000, description="The data sets simulated for each model's check."
    )
    match_thresholds: Thresholds = Field(
        [0.97, 0.99],
        min_length=1,
        max_length=10,
        description="The matches, between 0 and 1, at which degeneracy is reported. The lowest "
        "decides the verdict.",
    )
    seed: int = Field(
        0, ge=0, description="Seeds the simulated noise, the engines and the replicates."
    )

    @field_validator("minimum_frequency")
    @classmethod
    def _only_detectors(cls, values: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Any may be left out, so a misspelt one would pass in silence."""
        known = [EVERY_DETECTOR, *info.data.get("detectors", [])]
        for key in (values := _upper_keys(values)):
            if key not in known and not re.fullmatch(r"[HLVKG]1", key):
                raise ValueError(f"{key} is not one of the detectors")
        return values

    @field_validator("data_source", "psd_source", "trigger_time", check_fields=False)
    @classmethod
    def _one_a_detector(cls, values: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        values = _upper_keys(values)
        missing = [name for name in info.data.get("detectors") or [] if name not in values]
        if missing and EVERY_DETECTOR not in values:
            raise ValueError(f"nothing is given for {', '.join(missing)}")
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("priors", "model_options"):
            if strays := sorted(set(getattr(self, key)) - set(self.model_names)):
                raise ValueError(f"{key} names {', '.join(strays)}, which model_names does not")
        if self.duration and not self.duration.is_integer():
            raise ValueError("duration must be a whole number of seconds")
        if (self.duration or 0) * (self.maximum_frequency or 0) > MOST_FREQUENCIES:
            raise ValueError(
                f"duration times maximum_frequency is over {MOST_FREQUENCIES:,}. Lower either"
            )
        lows = [self.of("minimum_frequency", name) or DEFAULT_BAND[0] for name in self.detectors]
        if max(lows) >= (self.maximum_frequency or math.inf):
            raise ValueError("maximum_frequency must lie above minimum_frequency")
        return self

    def of(self, key: str, detector: str) -> Any:
        """One detector's value of a setting that may be given by detector."""
        values = getattr(self, key)
        return values.get(detector, values.get(EVERY_DETECTOR))

    def simulates(self, detector: str) -> bool:
        """Whether its noise is Gaussian, rather than real strain."""
        return self.of("data_source", detector) == ["gaussian"]


class Settings(Recipe):
    """The follow-up of one candidate."""

    trigger_time: ByDetector[Time] = Field(
        description="GPS seconds or a UTC date; by detector for a time slide."
    )
    name: str | None = Field(
        None, max_length=80, coerce_numbers_to_str=True, description="The event's, for the page."
    )
    ifar_years: float | None = Field(
        None, gt=0, description="The iFAR that a search gave it, for the page."
    )
    ifar_is_bound: bool = Field(False, description="Whether that iFAR is only a lower bound.")
