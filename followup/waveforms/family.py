"""What a signal model is: a waveform, its default priors, and how it scales and turns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bilby.core.prior import Constraint, Prior, PriorDict

from followup.errors import FollowupError
from followup.network import Band, Network, span
from followup.waveforms.notation import parse_prior

Priors = Mapping[str, str | float]

PHASE = "Uniform(0, 2 * pi, boundary='periodic')"
SKY = {"ra": PHASE, "dec": "Cosine()", "psi": "Uniform(0, pi, boundary='periodic')"}
STRAIN = "LogUniform(1e-23, 1e-18)"


@dataclass(frozen=True)
class Ellipse:
    """Declares that (h+, hx) = (a, -ib) exp(i harmonic phase) H(f), with (a, b) = axes(parameter).

    The fast engine then computes H once for all values of `phase` and of the parameter.
    """

    parameter: str
    axes: Callable[[Any], tuple[Any, Any]]
    circular: float  # the value of the parameter at which a = b
    harmonic: int
    quick: Callable[..., np.ndarray] | None = None  # h+ there at phase 0, by a faster route


@dataclass(frozen=True)
class Extension:
    """A costly piece that a follow-up adds below a parameter's default, log-uniform prior."""

    parameter: str
    minimum: float
    clear: float  # a signal whose posterior lies above this owes nothing to the piece


def fade(x: np.ndarray, start: float, end: float) -> np.ndarray:
    """Falls smoothly from 1 at `start` to 0 at `end`."""
    left = np.minimum(np.maximum((end - x) / (end - start), 0), 1)
    return left * left * (3 - 2 * left)


def _parsed(texts: Priors, band: Band) -> dict[str, Prior]:
    band = (float(band[0]), float(band[1]))
    return {key: parse_prior(key, str(text), band) for key, text in texts.items()}


def _brief(prior: PriorDict, band: Band) -> tuple[float, float]:
    return 0.25, 0.25


@dataclass(frozen=True)
class Model:
    """A family of signals.

    `waveform(frequencies, **parameters)` gets the evenly spaced frequencies of the band, in Hz, and
    one number a parameter. It returns h+ in strain/Hz, or the pair (h+, hx), arriving at time 0.
    `priors` has every one of its parameters, in bilby's notation. `amplitude` names the one that
    it is proportional to, or inversely so if that is `luminosity_distance`.
    """

    waveform: Callable[..., Any]
    priors: Priors
    amplitude: str = "amplitude"
    ellipse: Ellipse | None = None
    longest: Callable[[PriorDict, Band], tuple[float, float]] = _brief
    fast: bool = True  # whether the marginalised engine is its default
    single: bool = False  # whether that engine may give it frequencies of single precision
    megaparsecs: float = 1.0  # in one unit of `luminosity_distance`
    extension: Extension | None = None
    derived: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)  # for constraints
    name: str = "model"
    options: Mapping[str, Any] = field(default_factory=dict)

    def prior(self, overrides: Priors | None, band: Band) -> PriorDict:
        """The prior of every parameter but the arrival time: the defaults, unless overridden."""
        defaults, parsed = {**SKY, **self.priors}, _parsed(overrides or {}, band)
        limits = {key for key in parsed if isinstance(parsed[key], Constraint)}
        if unknown := sorted(limits - set(self.derived)):
            raise FollowupError(
                f"{self.name} takes no Constraint on {', '.join(unknown)}. It takes one on "
                f"{', '.join(self.derived) or 'nothing'}, and priors for {', '.join(defaults)}."
            )
        if unknown := sorted(set(parsed) - limits - set(defaults)):
            raise FollowupError(
                f"{self.name} takes no prior for {', '.join(unknown)}. Choose from "
                f"{', '.join(defaults)}; time_window sets the arrival time's."
            )
        parsed = _parsed({**defaults, **(overrides or {})}, band)
        prior = PriorDict({key: parsed[key] for key in defaults})
        if prior[self.amplitude].minimum < 0 or prior[self.amplitude].maximum <= 0:
            raise FollowupError(
                f"The prior of {self.name}'s {self.amplitude} must cover positive values only."
            )
        return prior

    def constraint(self, overrides: Priors | None, band: Band) -> Callable[[Any], Any]:
        """A test of which parameters meet the overrides' constraints, which `prior` leaves out."""
        limits = _parsed(overrides or {}, band)
        keys = [key for key in self.derived if key in limits]
        return lambda values: np.all([limits[k].prob(self.derived[k](values)) for k in keys], 0)

    def shape_keys(self, prior: PriorDict) -> list[str]:
        """The free parameters that do more than scale the signal, or move it in time."""
        return [key for key in prior.non_fixed_keys if key not in (self.amplitude, "geocent_time")]

    def extent(self, overrides: Priors | None, band: Band) -> tuple[float, float]:
        """The seconds that the longest template lasts before and after its arrival time."""
        return self.longest(self.prior(overrides, band), band)

    @property
    def amplitude_power(self) -> int:
        """The power of the `amplitude` parameter that the strain is proportional to."""
        return -1 if self.amplitude == "luminosity_distance" else 1

    def scaled(self, parameters: Mapping[str, float], factor: float) -> dict[str, float]:
        """The parameters of the same signal, `factor` times louder."""
        louder = parameters[self.amplitude] * factor**self.amplitude_power
        return {**parameters, self.amplitude: louder}

    def polarisations(self, frequencies: np.ndarray, parameters: Mapping[str, Any]) -> np.ndarray:
        """Shape (2, frequencies) for h+ and hx, or (1, frequencies) if there is no hx."""
        return self._evaluate(self.waveform, frequencies, parameters)

    def template(self, frequencies: np.ndarray, parameters: Mapping[str, Any]) -> np.ndarray:
        """The same for the fast engine, which needs only h+ of a circular ellipse."""
        frequencies = frequencies.astype(np.float32) if self.single else frequencies
        if not self.ellipse:
            return self.polarisations(frequencies, parameters)
        return self._evaluate(self.ellipse.quick or self.waveform, frequencies, parameters)[:1]

    def _evaluate(
        self, function: Callable[..., Any], frequencies: np.ndarray, parameters: Mapping[str, Any]
    ) -> np.ndarray:
        own = {key: parameters[key] for key in self.priors if key not in SKY}
        strain = np.atleast_2d(function(frequencies, **own))
        if not np.isfinite(strain.sum()):
            values = ", ".join(f"{key}={value:.4g}" for key, value in own.items())
            raise FollowupError(f"{self.name} is not finite at {values}. Narrow its priors.")
        return strain

    def modes(
        self, frequencies: np.ndarray, mask: np.ndarray, parameters: Mapping[str, Any]
    ) -> dict[str, np.ndarray]:
        """The polarisations as bilby takes them: on all `frequencies`, zero beyond the mask."""
        band = span(mask)
        strain = self.polarisations(frequencies[band], parameters)
        padded = np.zeros((len(strain), len(frequencies)), complex)
        padded[:, band] = strain
        return dict(zip(("plus", "cross"), padded, strict=False))

    def responses(self, network: Network, parameters: Mapping[str, Any]) -> np.ndarray:
        """The signal in each detector, from one waveform."""
        modes = self.modes(network.frequencies, network.mask, parameters)
        return np.array([each.get_detector_response(modes, dict(parameters)) for each in network])
