"""What decides a bank or a realisation, as a key under which it is kept."""

from typing import cast

from followup.analysis import fit_arguments
from followup.campaign.plan import Plan
from followup.evidence import Fit
from followup.settings import Settings
from followup.waveforms import Model, Priors
from gmmplus.campaigns.staged_plan import StagedPlan, spectra
from gmmplus.followups.staging import model_key
from gmmplus.jobs.store import digest

BANK = "banks/{}.npz"  # of a key


def bank_keys(plan: Plan) -> dict[str, str]:
    """By model."""
    campaign, keys = plan.campaign, {}
    for name in plan.banked:
        data = plan.noise(plan.labels[0], 0)
        grids = [(each.name, each.start_time, each.duration) for each in data.interferometers]
        model = _model_key(plan, plan.models[name], campaign.priors.get(name))
        drawn = campaign.bank_size, campaign.seed
        keys[name] = digest(model, drawn, grids, data.trigger_time, spectra(plan), plan.band)
    return keys


def realisation_keys(plan: StagedPlan) -> list[str]:
    """In the order of `plan.realisations()`."""
    campaign = plan.campaign
    shared = digest(
        [campaign.detectors, campaign.duration, campaign.psd_duration],
        [fit_arguments(cast(Settings, campaign), Fit(name)) for name in plan.models],
        [_model_key(plan, model, campaign.priors.get(name)) for name, model in plan.models.items()],
        bank_keys(plan),
        spectra(plan),
        plan.band,
    )
    signals = {
        label: source and (_model_key(plan, source.model, None), source.time_offset, source.snr)
        for label, source in plan.sources.items()
    }
    noise = [plan.noise_key(number) for number in range(campaign.realisations)]
    return [digest(shared, label, signals[label], n, noise[n]) for label, n in plan.realisations()]


def _model_key(plan: Plan, model: Model, priors: Priors | None) -> str:
    return model_key(model, priors, plan.band, plan.frequencies)
