"""What each label injects: a model, and a prior for each of its parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from bilby.core.prior import PriorDict

from followup.campaign.settings import NOISE, TIME_OFFSET, Campaign
from followup.errors import FollowupError
from followup.network import Band
from followup.settings import Injection
from followup.waveforms import Model, get_model
from followup.waveforms.family import SKY
from followup.waveforms.notation import parse_prior

LEVELS = np.array([1e-9, 0.1, 0.3, 0.5, 0.7, 0.9, 1 - 1e-9])  # quantiles that stand for a prior


@dataclass(frozen=True)
class Source:
    """A population of signals. A single signal is one whose priors are all fixed."""

    model: Model  # whose priors are those of the draws
    time_offset: str
    snr: float | None = None

    def prior(self, band: Band) -> PriorDict:
        prior = self.model.prior(None, band)
        prior[TIME_OFFSET] = parse_prior(TIME_OFFSET, self.time_offset, band)
        return prior

    def draw(self, band: Band, trigger_time: float, seed: int) -> Injection:
        """Each parameter has its own stream, so that a change to one moves no other."""
        values = {
            key: float(prior.rescale(np.random.default_rng([seed, *key.encode()]).random()))
            for key, prior in self.prior(band).items()
        }
        values["geocent_time"] = trigger_time + values.pop(TIME_OFFSET)
        options = dict(self.model.options)
        return Injection(model=self.model.name, parameters=values, snr=self.snr, options=options)

    def departures(self, recovery: Source, band: Band) -> list[str]:
        """How these signals differ from draws from the prior that recovers them."""
        assumed = recovery.prior(band)
        differing = [
            key
            for key, prior in self.prior(band).items()
            if key not in assumed
            or not np.allclose(prior.rescale(LEVELS), assumed[key].rescale(LEVELS), atol=0)
        ]
        reasons = {
            f"not drawn from the recovery's prior in {', '.join(differing)}": differing,
            "rescaled to an SNR": self.snr,
            "made with other model options": self.model.options != recovery.model.options,
        }
        return [reason for reason, holds in reasons.items() if holds]


def assumed_source(campaign: Campaign, name: str, **options: object) -> Source:
    """The population that a model's recovery assumes."""
    model = get_model(name, **campaign.model_options.get(name, {}) | options)
    priors = {**SKY, **model.priors}
    priors |= {key: text for key, text in campaign.priors.get(name, {}).items() if key in priors}
    window = campaign.time_window
    return Source(replace(model, priors=priors), f"Uniform({-window}, {window})")


def sources(campaign: Campaign) -> Iterator[tuple[str, Source | None]]:
    """Each point of each entry's grid, with its label; None is noise alone."""
    for entry in campaign.injections:
        if entry.model == NOISE:
            yield entry.label or NOISE, None
            continue
        assumed = assumed_source(campaign, entry.model, **entry.options)
        model, where = assumed.model, f"injections, {entry.label or entry.model}"
        if strays := sorted(set(entry.parameters) - {*model.priors, TIME_OFFSET}):
            raise FollowupError(
                f"{where}: {model.name} has no {', '.join(strays)}. "
                f"Choose from {', '.join(model.priors)}, {TIME_OFFSET}."
            )
        if entry.snr and model.amplitude in entry.parameters:
            raise FollowupError(f"{where}: snr sets the {model.amplitude}. Give only one.")
        for label, values in entry.points():
            snr, offset = values.pop("snr", None), values.pop(TIME_OFFSET, assumed.time_offset)
            yield label, Source(replace(model, priors={**model.priors, **values}), str(offset), snr)
