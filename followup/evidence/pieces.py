"""A prior that is too costly to search whole, as pieces whose weights are fixed in advance.

A piece that cannot matter is not computed. It then counts as no evidence, at its full weight.
"""

import math
from dataclasses import replace
from typing import Any

import pandas as pd
from scipy.special import softmax

from followup.evidence import Evidence, evidence
from followup.evidence.problem import mixed
from followup.network import Band, Network
from followup.waveforms import Model, Priors
from followup.waveforms.family import Extension

CLEAR_SIGNAL = 20  # ln B, below which a poor fit to a louder signal may have any parameters
LEAST_GUIDE = 0.05  # the share of a guide that makes a piece worth computing


def widened(model: Model, priors: Priors | None, band: Band) -> Priors:
    """The overrides with the model's extension added, unless they set or constrain that range."""
    priors, extension = priors or {}, model.extension
    if not extension or {extension.parameter, *model.derived} & set(priors):
        return priors
    top = model.prior(priors, band)[extension.parameter].maximum
    return {**priors, extension.parameter: f"LogUniform({extension.minimum:g}, {top:g})"}


def piecewise(
    network: Network,
    model: Model,
    priors: Priors | None = None,
    guide: pd.DataFrame | None = None,
    **arguments: Any,
) -> Evidence:
    """`evidence` under the `widened` prior."""
    priors, whole = priors or {}, widened(model, priors, network.band)
    if whole == priors or not (extension := model.extension):
        return evidence(network, model, priors=priors, guide=guide, **arguments)
    key = extension.parameter
    usual, prior = (model.prior(each, network.band)[key] for each in (priors, whole))
    pieces: list[tuple[float, Evidence]] = []
    for low, high in ((usual.minimum, usual.maximum), (prior.minimum, usual.minimum)):
        near = None if guide is None else guide[guide[key].between(low, high)]
        if near is None:
            wanted = not pieces or _could_matter(extension, pieces[0][1])
        else:
            wanted = len(near) > LEAST_GUIDE * len(guide if guide is not None else ())
        if wanted:
            own = {**priors, key: f"LogUniform({low}, {high})"}
            found = evidence(network, model, priors=own, guide=near, **arguments)
            pieces.append((math.log(prior.cdf(high) - prior.cdf(low)), found))
    joined = _joined(pieces)
    joined.priors[key] = prior
    return joined


def _could_matter(extension: Extension, usual: Evidence) -> bool:
    lowest = usual.posterior[extension.parameter].quantile(0.01)
    return usual.log_bayes_factor < CLEAR_SIGNAL or lowest < extension.clear


def _joined(pieces: list[tuple[float, Evidence]]) -> Evidence:
    terms = [found.plus(weight) for weight, found in pieces]
    shares = softmax([each.log_bayes_factor for each in terms])
    parts = list(zip(shares, (found for _, found in pieces), strict=True))
    statistics = {key: sum(x.statistics[key] for _, x in parts) for key in parts[0][1].statistics}
    spread = sum(share**2 / found.statistics["effective_samples"] for share, found in parts)
    size = max(len(found.posterior) for _, found in parts)
    samples = pd.concat([found.posterior[: round(share * size)] for share, found in parts])
    return replace(
        pieces[0][1],
        **vars(mixed(terms)),
        posterior=samples.sample(frac=1, random_state=0, ignore_index=True),
        statistics=statistics | {"effective_samples": round(1 / spread)},
    )
