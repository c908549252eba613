"""The noise that the injections' SNRs refer to."""

from collections.abc import Sequence

import lal
import lalsimulation
import numpy as np

from followup.data.psd import Curve, read_curve
from followup.errors import FollowupError
from followup.network import Band
from gmmplus.errors import InputError

O3_CURVES = {"H1": "aLIGOaLIGOO3Low", "L1": "aLIGOaLIGOO3Low", "V1": "AdVO3Low", "K1": "KAGRA25Mpc"}


def load_psds(texts: Sequence[str], detectors: Sequence[str], band: Band) -> dict[str, Curve]:
    """Each text is a PSD file or one of bilby's curves: for all detectors, or as L1=FILE."""
    given: dict[str, str] = {}
    for text in texts:
        name, source = (text[:2].upper(), text[3:]) if text[2:3] == "=" else ("", text)
        if name in given or name not in ("", *detectors):
            raise InputError(f"--psd {text}: give at most one for each of {', '.join(detectors)}.")
        given[name] = source
    if "" in given and len(given) > len(detectors):
        raise InputError(f"--psd {given['']}: every detector has its own. Leave it out.")
    sources = {name: given.get(name, given.get("")) for name in detectors}
    if given and (missing := [name for name in detectors if sources[name] is None]):
        raise InputError(f"--psd: none is given for {missing[0]}. Add --psd {missing[0]}=FILE.")
    curves = {name: _curve(name, source) for name, source in sources.items()}
    for curve in curves.values():
        low, high = curve.frequencies[[0, -1]]
        if low > band[0] or high < band[1]:
            raise InputError(
                f"{curve.source} covers {low:g} to {high:g} Hz. Narrow --band to that."
            )
    return curves


def _curve(detector: str, source: str | None) -> Curve:
    if source is not None:
        try:
            return read_curve(source)
        except FollowupError as error:
            if str(error).startswith("psd_source"):  # the follow-up's key, and its choices
                raise InputError(
                    f"--psd {source}: give a file, or one of bilby's curves, such as aLIGO_O4_high."
                ) from error
            raise
    if detector not in O3_CURVES:
        raise InputError(f"{detector} has no default PSD. Give each detector's with --psd.")
    series = lal.CreateREAL8FrequencySeries("", 0, 0, 0.25, lal.SecondUnit, 2**15)
    getattr(lalsimulation, f"SimNoisePSD{O3_CURVES[detector]}T1800545")(series, 10)
    known = np.flatnonzero(series.data.data)
    return Curve(known * series.deltaF, series.data.data[known], "LIGO-T1800545's curve for O3")
