from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from followup import analysis
from followup.campaign import combine, run
from followup.campaign.plan import make_plan
from followup.campaign.settings import Campaign
from followup.errors import FollowupError
from followup.evidence import Fit, evidence
from tests.campaigns import CUSP, SMALL
from tests.followup.simulate import response


def plan(**changes):
    return make_plan(Campaign(**SMALL | changes))


def test_a_grid_has_a_label_for_each_point():
    grid = {"model": "cusp", "label": 7, "snr": [8, 12], "parameters": {"f_high": [50, "2*pi*10"]}}
    planned = plan(injections=[grid, {"model": "noise"}])
    assert planned.labels == [
        *("7 f_high=50 snr=8", "7 f_high=50 snr=12"),
        *("7 f_high=2*pi*10 snr=8", "7 f_high=2*pi*10 snr=12"),
        "noise",
    ]
    (injection,) = planned.realisation(planned.labels[3], 0).injections
    assert (injection.snr, injection.parameters["f_high"]) == (12, pytest.approx(20 * np.pi))
    assert planned.realisation("noise", 0).injections == []


def test_what_is_left_out_is_drawn_from_the_recovery_prior():
    priors = {"cusp": {"f_high": "Uniform(60, 90)", "psi": 0.5}}
    planned = plan(priors=priors, realisations=300, injections=[{"model": "cusp"}])
    draws = pd.DataFrame(
        planned.realisation(*each).injections[0].parameters for each in planned.realisations()
    )
    uniform = [
        (draws["f_high"] - 60) / 30,
        (np.sin(draws["dec"]) + 1) / 2,
        (np.log10(draws["amplitude"]) + 23) / 5,
        (draws["geocent_time"] - 1.4e9 + 0.1) / 0.2,
    ]
    assert min(stats.kstest(values, "uniform").pvalue for values in uniform) > 0.005
    assert np.abs(np.corrcoef(uniform) - np.eye(4)).max() < 0.2
    assert set(draws["psi"]) == {0.5}
    assert planned.departures() == {"cusp": []}


def test_each_departure_from_the_prior_is_named():
    injections = [
        {"model": "cusp", "label": "narrow", "parameters": {"amplitude": "Uniform(1e-23, 1e-18)"}},
        {"model": "cusp", "label": "scaled", "snr": 8},
        {"model": "cusp", "label": "other", "options": {"cutoff": "exponential"}},
        {"model": "cusp", "label": "same", "parameters": {"f_high": "Uniform(25.0, 2**9)"}},
    ]
    assert plan(injections=injections).departures() == {
        "narrow": ["not drawn from the recovery's prior in amplitude"],
        "scaled": ["rescaled to an SNR"],
        "other": ["made with other model options"],
        "same": [],
    }


def test_noise_is_fresh_in_each_realisation_and_ignores_the_other_labels():
    def strain(planned, *name):
        return planned.noise(*name).interferometers[0].frequency_domain_strain

    one, two = plan(injections=[CUSP]), plan(injections=[{"model": "noise"}, CUSP])
    assert np.array_equal(strain(one, "cusp", 1), strain(two, "cusp", 1))
    for other in (strain(two, "cusp", 0), strain(two, "noise", 1), strain(plan(seed=1), "cusp", 1)):
        assert not np.any((strain(one, "cusp", 1) == other) & (other != 0))


def test_the_segment_holds_an_injection_that_is_longer_than_any_template():
    light = {"model": "bbh", "snr": 10, "parameters": {"chirp_mass": 6, "mass_ratio": 1}}
    assert plan(duration=None).campaign.duration == 4
    assert plan(duration=None, injections=[light]).campaign.duration == 16


def test_a_row_is_the_evidence_of_a_follow_up_with_the_same_settings():
    planned = plan()
    row = run.run(planned, [("cusp", 1)]).iloc[0]
    settings = planned.realisation("cusp", 1)
    data = analysis.prepare(settings)
    score, found = analysis.run_fit(settings, data, Fit("cusp"))
    assert row["ln_bayes_factor"] == pytest.approx(score.log_bayes_factor, abs=1e-3)
    assert 10 ** row["log10_bayes_factor"] == pytest.approx(np.exp(row["ln_bayes_factor"]))
    assert row["rank_f_high"] == pytest.approx(np.mean(found.posterior["f_high"] < 100))

    # The table's amplitude is the scaled one: bilby gives it the SNR that was asked for.
    truth = settings.injections[0].parameters | {"amplitude": row["injected_amplitude"]}
    model = planned.models["cusp"]
    powers = [
        each.optimal_snr_squared(response(model, each, truth)) for each in data.interferometers
    ]
    assert np.sqrt(np.sum(powers).real) == pytest.approx(8)


def test_an_evidence_that_fails_or_does_not_converge_has_no_number(monkeypatch):
    def unlucky(network, model, **arguments):
        if model.name == "kink":
            raise FloatingPointError("overflow")
        return replace(evidence(network, model, **arguments), converged=False)

    monkeypatch.setattr(run, "evidence", unlucky)
    table = run.run(plan(), [("cusp", 0)])
    assert list(table["status"]) == ["not converged", "failed"]
    assert "overflow" in table["message"][1]
    assert table.filter(regex="bayes|matched|rank|quantiles").isna().all(axis=None)


def test_a_bank_is_shared_only_where_the_psd_and_the_time_are():
    known = {"model_names": ["bbh"], "model_options": {"bbh": {"approximant": "IMRPhenomXPHM"}}}
    angles = ("ra", "dec", "psi", "theta_jn", "phase", "phi_12", "phi_jl")
    known["priors"] = {"bbh": dict.fromkeys(angles, 1) | {"chirp_mass": "Uniform(70, 200)"}}
    assert plan(**known).banked == ["bbh"]
    for change in ({"psd_source": "median"}, {"time_step": 9}, {"bank_size": 0}, {"priors": {}}):
        assert plan(**known | {"psd_duration": 16} | change).banked == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"injections": [CUSP, CUSP]}, "`cusp` occurs twice"),
        ({"injections": [{"model": "noise", "snr": 5}]}, "noise takes no"),
        ({"injections": [CUSP | {"parameters": {"tau": 1}}]}, "cusp has no tau"),
        ({"injections": [CUSP | {"parameters": {"amplitude": 1e-21}}]}, "snr sets the amplitude"),
        ({"injections": [CUSP | {"parameters": {"time_offset": 0.2}}]}, "within the time_window"),
        ({"injections": [CUSP | {"parameters": {"ra": "open('x')"}}]}, "Cannot read the prior"),
        (
            {"injections": [CUSP | {"parameters": {key: [*range(99)] for key in "abcdefgh"}}]},
            "the limit is 1,000",
        ),
        ({"injections": [CUSP | {"snr": [5, 6]}], "realisations": 50_001}, "limit of 100,000"),
        ({"data_source": "strain"}, "needs a trigger_time"),
        ({"data_source": "strain", "trigger_time": 1e9}, "1 s or more apart"),
        ({"trigger_time": [1e9, 2e9], "realisations": 3}, "lists 2 times"),
        ({"data_source": {"H1": "gaussian", "L1": "strain"}}, "for every detector"),
    ],
)
def test_bad_campaigns_are_refused(changes, message):
    with pytest.raises((ValidationError, FollowupError), match=message):
        plan(**changes)


def table_of(**by_label):
    rows = [
        (label, number, "cusp", model, value)
        for label, pairs in by_label.items()
        for number, pair in enumerate(pairs)
        for model, value in zip(("kink", "cusp"), pair, strict=True)
    ]
    columns = ["label", "realisation", "injected_model", "model", "ln_bayes_factor"]
    return pd.DataFrame(rows, columns=columns)


def test_correlations_equal_scipys_and_their_errors_the_scatter():
    rng = np.random.default_rng(0)
    sets = (rng.normal(size=(300, 100, 1)) + rng.normal(size=(300, 100, 2)) + 2) ** 2 - 3
    sets[0, 5, 1] = np.nan
    found = combine.correlations(table_of(**{str(i): pairs for i, pairs in enumerate(sets)}))
    x, y = np.delete(sets[0], 5, axis=0).T
    jackknife = [stats.pearsonr(np.delete(x, i), np.delete(y, i))[0] for i in range(99)]
    assert list(found.iloc[0]) == [
        *("0", pytest.approx(stats.pearsonr(x, y)[0])),
        pytest.approx(np.sqrt(98 * np.var(jackknife))),
        *("kink", "cusp", 99, 1, np.mean(x < 0), np.mean(y < 0), np.mean(y > x)),
    ]
    assert found["r_error"].mean() == pytest.approx(found["r"].std(), rel=0.12)


def test_a_realisation_without_every_evidence_is_undecided():
    table = table_of(z=[(3, 1), (-1, -2), (9, np.nan)], a=[(-1, 2)])
    assert combine.confusion(table).T.to_dict() == {
        "z": {"kink": 1, "cusp": 0, "noise": 1, "undecided": 1},
        "a": {"kink": 0, "cusp": 1, "noise": 0, "undecided": 0},
    }
    assert combine.confusion(table, "injected_model").to_numpy().tolist() == [[1, 1, 1, 1]]
