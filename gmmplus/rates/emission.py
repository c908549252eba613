"""From a narrow-band burst's hrss to its source's energy, and to the volume that a search sees.

E = alpha pi^2 c^3 / G r^2 f^2 hrss^2 (Sutton, arXiv:1304.0210). There is no cosmology.
"""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

PARSEC, LIGHT, GM_SUN = 3.0856775814913673e16, 299_792_458.0, 1.3271244e20  # SI
# Alpha; and, where the injections had only a source's loudest orientation, the mean over all its
# orientations of the cube of the hrss that arrives.
PATTERNS = {
    "isotropic": (1.0, 1.0),
    "rotating": (2 / 5, 1.0),  # randomly inclined, and labelled with its face-on hrss
    "face-on": (2 / 5, 0.29046),  # rotating, but all circularly polarised
    "linear": (8 / 15, 16 / 35),  # all edge-on
}
NARROW, STEADY = 0.25, 0.1  # of the frequency: the most bandwidth, and scatter between injections

_NUMBER = r"(\d+(?:[d.]\d+)?)"
_SINUSOID = re.compile(rf"(?:SG|RD)([ECL]?)_?{_NUMBER}_?Q", re.I)
_NOISE = re.compile(rf"WNB_?{_NUMBER}_{_NUMBER}_", re.I)  # the band's lower edge, and its width
_BROAD = re.compile(r"GA_?\d|GAUSS|CUSP|KINK|PULSE", re.I)  # whitening makes these look narrow
_LETTERS = {"E": "rotating", "C": "face-on", "L": "linear"}  # as cWB names them


@dataclass(frozen=True)
class Emission:
    frequency: float = np.nan  # Hz; a waveform with none has no energy or volume
    pattern: str = ""

    def energy(self, hrss: Any, parsecs: float = 1e4) -> Any:
        """In solar masses."""
        alpha = PATTERNS[self.pattern][0] if self.pattern else np.nan
        return alpha * LIGHT / GM_SUN * (np.pi * parsecs * PARSEC * self.frequency * hrss) ** 2

    def volume(self, integral: Any) -> Any:
        """Gpc^3 for one solar mass, from the integral of efficiency / hrss^4 over hrss."""
        share = PATTERNS[self.pattern][1] if self.pattern else np.nan
        return 4 * np.pi * share * integral * self.energy(1.0, 1e9) ** -1.5


def emission_of(name: str, sample: pd.DataFrame | None, stated: Mapping[str, Any]) -> Emission:
    """What the config states, or else the name, or else a `sample` of its injections.

    Where nothing tells the pattern it is isotropic, which gives the smallest volume.
    """
    frequency, pattern = np.nan, "isotropic"
    if named := _NOISE.match(name):
        frequency = _value(named[1]) + _value(named[2]) / 2
    elif named := _SINUSOID.match(name):
        frequency = _value(named[2])
        pattern = _pattern(sample) or _LETTERS.get(named[1].upper(), pattern)
    elif sample is not None and not _BROAD.match(name):
        centre = sample["frequency"].median()
        narrow = sample["bandwidth"].median() < NARROW * centre
        if narrow and sample["frequency"].std() < STEADY * centre:
            frequency, pattern = centre, _pattern(sample) or pattern
    if own := next((x for key, x in stated.items() if fnmatch.fnmatchcase(name, key)), None):
        frequency, pattern = own.frequency or frequency, own.emission or pattern
    return Emission(float(frequency), pattern) if frequency > 0 else Emission()


def _value(text: str) -> float:
    return float(text.lower().replace("d", "."))


def _pattern(sample: pd.DataFrame | None) -> str | None:
    """By the energy that the injections' log gives each polarisation."""
    if sample is None or len(rows := sample.query("plus + cross > 0")) < 3:
        return None
    total = rows["plus"] + rows["cross"]
    weaker = np.minimum(rows["plus"], rows["cross"]) / total
    if weaker.min() > 0.47:
        return "face-on"
    if weaker.max() < 0.01:
        return "linear"
    # Inclined sources that are labelled with the hrss that arrives are isotropic on average.
    return "rotating" if (total / rows["labelled"] ** 2).median() < 0.9 else "isotropic"
