"""From a campaign's settings to the noise and the injection of each realisation."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from followup import analysis
from followup.campaign.populations import LEVELS, assumed_source, sources
from followup.campaign.settings import TIME_OFFSET, Campaign
from followup.data import Data, known_curves, load_data
from followup.data.psd import Curve
from followup.errors import FollowupError
from followup.evidence import get_engine
from followup.evidence.bank import suits_bank
from followup.settings import Recipe, Settings


class Plan:
    """A campaign with its models made and its PSDs read. `make_plan` makes one."""

    def __init__(self, campaign: Campaign, curves: Mapping[str, Curve], notes: list[str]) -> None:
        self.campaign, self.curves, self.notes = campaign, curves, notes
        low = min(campaign.of("minimum_frequency", name) or 0.0 for name in campaign.detectors)
        self.band = (low, campaign.maximum_frequency or 0.0)
        self.models = {name: analysis.model_for(campaign, name) for name in campaign.model_names}
        self.sources = dict(sources(campaign))
        self.labels = list(self.sources)

    @property
    def frequencies(self) -> np.ndarray:
        """Those of the band, in Hz."""
        duration = self.campaign.duration or 1
        return np.arange(np.ceil(self.band[0] * duration), self.band[1] * duration) / duration

    def realisations(self) -> list[tuple[str, int]]:
        """Each label with each number."""
        return [(label, n) for label in self.labels for n in range(self.campaign.realisations)]

    def seed(self, label: str, number: int) -> int:
        """By name, so that adding or reordering labels leaves the others' noise as it was."""
        name = f"{self.campaign.seed} {number} {label}".encode()
        return int.from_bytes(hashlib.blake2s(name, digest_size=4).digest())

    def noise(self, label: str, number: int) -> Data:
        """A realisation's data before its injection. In real strain, all labels have the same."""
        settings = _settings(self.campaign, number, seed=self.seed(label, number))
        return load_data(settings, [*self.models.values()], self.curves)

    def realisation(self, label: str, number: int) -> Settings:
        """One realisation, as the settings of a follow-up that sees the very same data."""
        campaign, seed = self.campaign, self.seed(label, number)
        if label not in self.sources or not 0 <= number < campaign.realisations:
            raise FollowupError(
                f"The campaign has no realisation {label}:{number}. They run from "
                f"{self.labels[0]}:0 to {self.labels[-1]}:{campaign.realisations - 1}."
            )
        source, time = self.sources[label], campaign.time_of(campaign.detectors[0], number)
        injections = [source.draw(self.band, time, seed)] if source else []
        return _settings(campaign, number, seed=seed, injections=injections)

    @cached_property
    def banked(self) -> list[str]:
        """The models for which one bank of waveforms can serve every realisation."""
        campaign = self.campaign
        one_time = not campaign.time_step and max(map(len, campaign.trigger_time.values())) == 1
        alike = one_time and campaign.simulated and len(self.curves) == len(campaign.detectors)
        if not (alike and campaign.bank_size and get_engine(campaign.engine).marginalises):
            return []
        return [
            name
            for name, model in self.models.items()
            if suits_bank(model, campaign.priors.get(name), self.band)
        ]

    @property
    def cheap(self) -> bool:
        """Whether every evidence takes seconds, so that a job should hold many realisations."""
        quick = all(model.fast or name in self.banked for name, model in self.models.items())
        return quick and get_engine(self.campaign.engine).marginalises

    def departures(self) -> dict[str, list[str]]:
        """For each label that its own model recovers, why its P-P plot need not be diagonal."""
        assumed = {name: assumed_source(self.campaign, name) for name in self.models}
        return {
            label: source.departures(assumed[source.model.name], self.band)
            for label, source in self.sources.items()
            if source and source.model.name in assumed
        }


def make_plan(campaign: Campaign) -> Plan:
    """Raise any error in the settings, and fix one band and duration for every realisation.

    Both follow from the first realisation's noise, so that all Bayes factors are comparable.
    """
    analysis.check(campaign)
    draft = Plan(campaign, known_curves(campaign), [])
    signals = {label: source for label, source in draft.sources.items() if source}
    # The segment must hold these too. They are renamed, or the recovery's priors would apply.
    injected = [replace(source.model, name="an injection") for source in signals.values()]
    first = load_data(_settings(campaign, 0), [*draft.models.values(), *injected], draft.curves)
    for label, source in signals.items():
        offsets = source.prior(first.band)[TIME_OFFSET].rescale(LEVELS)
        if np.abs(offsets).max() > campaign.time_window:
            raise FollowupError(
                f"injections, {label}: {TIME_OFFSET} must lie within the time_window, which is "
                f"±{campaign.time_window:g} s."
            )
    lows = {each.name: float(each.minimum_frequency) for each in first.interferometers}
    fixed: dict[str, Any] = {"minimum_frequency": lows, "maximum_frequency": first.band[1]}
    fixed["duration"] = float(first.interferometers[0].duration)
    return Plan(campaign.model_copy(update=fixed), draft.curves, first.notes)


def _settings(campaign: Campaign, number: int, **changes: Any) -> Settings:
    values: dict[str, Any] = {key: getattr(campaign, key) for key in Recipe.model_fields}
    times = {name: campaign.time_of(name, number) for name in campaign.detectors}
    values |= {"injections": [], "trigger_time": times, "remove_glitches": False} | changes
    return Settings.model_construct(**values)
