"""What every reader returns: one file's triggers, livetime and injections, under cWB's names."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gmmplus.errors import InputError

Columns = dict[str, np.ndarray]

CUSTOMARY_ORDER = ("L1", "H1", "V1", "K1")
LATEST_GPS = 2.2e9  # the year 2049: anything later is a time in some other unit
ZERO_LAG = 0
UNLABELLED = -1  # the slide of a table with no lags: background in training, candidates in scoring
LAGS_PER_SUPER_LAG = 10**6
SOME_FLAGS = ["vetoed"]  # triggers are flagged, but the file does not say by which vetoes


@dataclass(frozen=True)
class Selection:
    """What was done to a file's triggers before gmmplus read them. None where it cannot say."""

    cuts: list[str] | None = None  # the tags of cwb_setcuts
    flags: list[str] | None = None  # the veto flags

    def contrast(self, other: Selection) -> tuple[str, str] | None:
        """Words for each of the two, if they are known to differ."""
        pairs = {"cuts": (self.cuts, other.cuts), "veto flags": (self.flags, other.flags)}
        for noun, (ours, theirs) in pairs.items():
            if ours is None or theirs is None or ours == theirs:
                continue
            if not (ours and theirs and SOME_FLAGS in (ours, theirs)):
                first, second = (
                    f"{noun} {' '.join(names)}" if names else f"no {noun}"
                    for names in (ours, theirs)
                )
                return first, second
        return None


@dataclass(frozen=True)
class Source:
    """A trigger file, and what limits its use."""

    path: Path
    format: str
    detectors: tuple[str, ...]
    attributes: frozenset[str]
    rho: str | None = None  # which definition of rho[0] it uses, where that can be told
    lacks: dict[str, str] = field(default_factory=dict)  # branch: why it is not there, and the cure
    pruned: bool = False
    selection: Selection = Selection()
    companions: tuple[Path, ...] = ()  # the first holds its livetime or its injections
    checksums: dict[str, str] = field(default_factory=dict)  # of it and its companions

    @property
    def exposure(self) -> Path:
        """The file that holds its livetime or its injections."""
        return (*self.companions, self.path)[0]

    def require(self, names: Iterable[str]) -> None:
        """Refuse a file that cannot give these attributes, or an unbiased rate."""
        if self.pruned:
            raise InputError(
                f"{self.path}: cWB's XGBoost stage has pruned or split this file, so it would give "
                "wrong rates. Use the merged file from before that stage."
            )
        for name in names:
            if name not in self.attributes:
                branch = name.partition("[")[0]
                alike = sorted(a for a in self.attributes if a.lower().startswith(branch.lower()))
                hint = f"It has {', '.join(alike[:6])}. " if alike else ""
                cure = self.lacks.get(branch, f"{hint}Change the features, cut or ranking.")
                raise InputError(f"{self.path}: has no usable `{name}`. {cure}")


@dataclass(frozen=True)
class Production:
    """One file.

    `triggers` has `run`, `slide`, `time[i]`, `entry`, `vetoed` and attributes; in a simulation
    also `factor` and `injection_time`. `livetime` has a row for each job and lag: `run`, `slide`,
    `live` (s), `start[i]`, `span` (s) and `shifts` (a fingerprint). `injections` has `run`,
    `factor`, `injection_time` and `waveform`, and NaN for any that it lacks of `hrss`, `snr`,
    `target_snr` and `distance` (Mpc).
    """

    source: Source
    triggers: Columns
    livetime: Columns | None = None
    injections: Columns | None = None

    def checked(self, checksums: dict[str, str]) -> Production:
        return replace(self, source=replace(self.source, checksums=checksums))


def network_of(
    path: Path, named: Iterable[str], configured: Iterable[str] | None
) -> tuple[str, ...]:
    """The detectors in the file's own order, which a config cannot change."""
    if configured and sorted(configured) != sorted(named):
        raise InputError(
            f"{path}: holds {' '.join(named)}, not {' '.join(configured)}. Mend `detectors`."
        )
    return tuple(named)


def slide_number(lag: np.ndarray, super_lag: np.ndarray) -> np.ndarray:
    """One number for both; it is `ZERO_LAG` only if neither shifts the data."""
    return super_lag.astype(np.int64) * LAGS_PER_SUPER_LAG + lag.astype(np.int64)


def rho_definition(triggers: Columns) -> str | None:
    """Which statistic `rho[0]` is, found by recomputing both of cWB's from their parts."""
    if not {"rho[0]", "ecor", "penalty"} <= triggers.keys():
        return None
    rho, ecor, chi2 = (triggers[name][:5000] for name in ("rho[0]", "ecor", "penalty"))
    with np.errstate(all="ignore"):
        excess = np.maximum(chi2, 1)
        squares = np.stack([ecor / (2 * excess), ecor / (1 + chi2 * (excess - 1))])
        misfit = np.abs(np.log(squares / rho**2)) / 2
    misfit = misfit[:, np.isfinite(misfit).all(axis=0)]
    if not misfit.size:
        return None
    typical = np.median(misfit, axis=1)
    if misfit.shape[1] < 20 and not (typical.min() < 2e-4 and typical.max() > 0.01):
        return None  # a few triggers decide only if they match one to cWB's own precision
    if typical.min() > 0.15:
        return "neither of cWB's usual two"
    return ("netRHO >= 0", "netRHO < 0")[typical.argmin()]
