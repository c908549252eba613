"""Every setting of `gmmplus.yaml`, with its default and its meaning."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from followup.settings import ByDetector, Listed, Recipe, StrainSource
from gmmplus.errors import InputError
from gmmplus.io.config import load_config, validate
from gmmplus.io.units import Duration
from gmmplus.triggers.expressions import Expression

DEFAULT_CONFIG = Path("gmmplus.yaml")
MAX_COMPONENTS = 2000
MAX_GRID = 200
MAX_FEATURES = 40
MAX_PERIODS = 200
DEFAULT_TOP = 10


def _resolve(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL")
    return (info.context or {}).get("folder", Path()) / os.path.expanduser(path)  # noqa: PTH111


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _counts(value: Any) -> Any:
    if not isinstance(value, dict):
        return _listed(value)
    limits = {"step": 1} | value
    if limits.keys() != {"first", "last", "step"} or not all(
        isinstance(number, int) and 0 < number <= MAX_COMPONENTS for number in limits.values()
    ):
        raise ValueError(f"write {{first: 140, last: 168, step: 2}}, up to {MAX_COMPONENTS}")
    return list(range(limits["first"], limits["last"] + 1, limits["step"]))


File = Annotated[Path, AfterValidator(_resolve)]
Files = Annotated[tuple[File, ...], BeforeValidator(_listed)]
Formula = Annotated[str, AfterValidator(lambda text: Expression(text).text)]
Features = Annotated[tuple[Formula, ...], Field(min_length=1, max_length=MAX_FEATURES)]
Detector = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]\d$", to_upper=True)]
Share = Annotated[float, Field(gt=0, lt=1)]
Counts = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_COMPONENTS)], ...],
    Field(min_length=1, max_length=MAX_GRID),
    BeforeValidator(_counts),
    AfterValidator(lambda counts: tuple(sorted(set(counts)))),
]


class PeriodSettings(BaseModel):
    """What may differ between periods. A period takes what it does not set from the top level."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    background: Files = Field((), description="Background runs: files, folders or globs.")
    signal: Files = Field((), description="White-noise-burst simulations to train on.")
    injections: Files = Field((), description="Simulations that `sensitivity` measures.")
    detectors: tuple[Detector, ...] | None = Field(
        None, description="Detectors in order, for files that do not name them."
    )
    livetime: Duration | None = Field(
        None,
        description="Livetime of a background table that has no `live_` companion. With several "
        "periods, each states its own.",
    )
    zero_lag_time: Duration | None = Field(
        None, description="Time searched, for the p-values of a table with no `live_` companion."
    )
    start: float | None = Field(None, description="GPS time at which the period begins.")
    end: float | None = Field(None, description="GPS time at which the period ends.")
    features: Features | None = Field(
        None, description="Expressions that span the mixtures' space. Default: the recipe's."
    )


class WaveformSettings(BaseModel):
    """What energies and volumes assume of a waveform, where its name and injections do not say."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    frequency: float | None = Field(None, gt=0, description="Its central frequency, in Hz.")
    emission: Literal["isotropic", "rotating", "face-on", "linear"] | None = Field(
        None, description="Its source's pattern, and how the injections were inclined."
    )


class HandoverSettings(Recipe):
    """Which candidates to follow up, and how."""

    ifar: Duration | None = Field(None, description="Follow up those at or past this iFAR.")
    top: int | None = Field(
        None, ge=1, description=f"Follow up at most this many; {DEFAULT_TOP} if ifar is unset too."
    )


class Settings(PeriodSettings):
    """A whole search."""

    periods: dict[str, PeriodSettings] = Field(
        {},
        max_length=MAX_PERIODS,
        description="Periods or networks by name, each with its own mixtures.",
    )
    cut: Formula | None = Field(
        None, description="An expression that keeps the triggers for which it is true."
    )
    vetoes: Annotated[
        dict[Detector | Literal["all"], Files],
        BeforeValidator(lambda value: value if isinstance(value, dict) else {"all": value}),
    ] = Field({}, description="Veto segment lists, for all detectors or by detector.")
    strain: ByDetector[Listed[StrainSource]] = Field(
        {},
        description="The detectors' strain, which switches the second stage on: files, folders, "
        "globs or frame caches; or gwosc. Once for all detectors, or by detector.",
    )
    mdc: ByDetector[Listed[StrainSource]] = Field(
        {}, description="The simulations' signals before cWB scaled them, given in the same way."
    )
    channels: dict[Detector, str] = Field(
        {}, description="The channel of `strain` by detector, where a file has several."
    )
    without_strain: bool = Field(
        False, description="Leave the second stage out: rank by T, against T's own background."
    )
    time_windows: dict[str, Duration] = Field(
        {},
        description="How far a trigger may lie from its injection, by waveform name or "
        "pattern. Default: 0.1 s.",
    )
    waveforms: dict[str, WaveformSettings] = Field(
        {}, description="A `frequency` and an `emission`, by waveform name or pattern."
    )
    recipe: Literal["ensemble", "paper"] = Field(
        "ensemble", description="Cross-fitted averages of mixtures, or the paper's best pair."
    )
    background_components: Counts | None = Field(
        None,
        description="Sizes of the background mixtures: a list, or `{first, last, step}`. "
        "Default: suits the data.",
    )
    signal_components: Counts | None = Field(
        None,
        description="The same for the signal. The default recipe pairs the two lists in order; "
        "the paper's tries every pair.",
    )
    ifar: Duration | None = Field(
        None,
        description="Where `train` measures efficiency, and the paper's recipe tunes it. "
        "Default: suits the livetime.",
    )
    folds: int = Field(
        6,
        ge=3,
        le=20,
        description="About how many stretches of time, or sets of slides, to cross-fit on.",
    )
    validation_share: Share = Field(0.1, description="Paper's recipe: background to tune on.")
    test_share: Share = Field(0.2, description="Paper's recipe: background kept for rates.")
    signal_validation_share: Share = Field(0.2, description="Paper's recipe: signals to tune on.")
    seed: int = Field(0, ge=0, description="Seeds the bootstrap and the paper's recipe only.")
    model: File = Field(
        Path("model.npz"), description="What `train` writes; by default in the working folder."
    )
    known_events: File | None = Field(None, description="A file of names and GPS times to mark.")
    trials_factor: float = Field(
        1, ge=1, allow_inf_nan=False, description="Multiplies the expected count in p-values."
    )
    sensitivity_ifars: Annotated[tuple[Duration, ...], BeforeValidator(_listed)] = Field(
        (), description="Where `sensitivity` measures. Default: the model's iFAR."
    )
    followup: HandoverSettings | None = Field(
        None, description="Follow up the best candidates of every `score`."
    )

    @model_validator(mode="after")
    def _leave_some_to_train(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self

    def changed(self, **changes: Any) -> Self:
        """A copy. Another background does not inherit the times that were stated for this one."""
        if self.background and changes.get("background", self.background) != self.background:
            changes = {"livetime": None, "zero_lag_time": None} | changes
        return self.model_copy(update=changes)

    def by_period(self) -> dict[str, Settings]:
        """Each period's own settings; a search with no periods has one, named ''."""
        return {
            name: self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
            for name, own in self.periods.items()
        } or {"": self}


def load_settings(config: str | Path | None = None, **overrides: Any) -> Settings:
    """Settings from a config, by default `gmmplus.yaml` if there is one, and then overrides.

    An override that is None or empty is ignored; its paths are relative to the working folder.
    """
    path = Path(config) if config else DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None
    settings = load_config(Settings, path)
    given = {key: value for key, value in overrides.items() if value not in (None, [], ())}
    if given.get("without_strain") and given.keys() & {"strain", "mdc"}:
        raise InputError("--without-strain contradicts --strain and --mdc. Drop one.")
    flags = validate(Settings, given, None)
    changes = {key: getattr(flags, key) for key in given}
    for key in given:
        if settings.periods and all(
            key in own.model_fields_set for own in settings.periods.values()
        ):
            raise InputError(
                f"{path}: every period has its own `{key}`. Change it there, not by --{key}."
            )
    return settings.changed(**changes)
