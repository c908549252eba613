import numpy as np
import pandas as pd
import pytest
from bilby.core.prior import Uniform

from followup.checks.predictive import p_values, replicate
from followup.evidence import evidence
from followup.evidence.geometry import Geometry
from followup.evidence.problem import Problem
from followup.waveforms import get_model
from tests.followup.simulate import DETECTORS, TRIGGER, inject, injection, noise

CUSP = get_model("cusp")
WHEN = {"trigger_time": TRIGGER, "time_window": 0.1}


def fitted_with_a_cusp(name, snr):
    network, model = noise(["H1", "L1"], 4), get_model(name)
    inject(network, model, injection(model), snr)
    return network, evidence(network, CUSP, error=0.2, **WHEN)


def test_only_the_residual_tells_a_binary_from_a_cusp():
    found = {}
    for name in ("cusp", "bbh"):
        network, fit = fitted_with_a_cusp(name, 20)
        replicates = replicate(network, CUSP, fit.posterior, range(12), **WHEN)
        found[name] = p_values(fit.log_bayes_factor, replicates)
        # ln B is near SNR^2 / 2, so it scatters by about the SNR.
        snr = fit.posterior.network_matched_filter_snr.median()
        assert abs(replicates.log_bayes_factor.mean() - fit.log_bayes_factor) < 1.5 * snr
        assert 0.4 < replicates.log_bayes_factor.std() / snr < 2.5
    assert found["bbh"].residual_p_value == 1 / 13 < found["cusp"].residual_p_value
    assert found["bbh"].ppc_p_value > 0.2


def test_batches_join_into_the_same_table_and_leave_the_data_alone():
    network, fit = fitted_with_a_cusp("cusp", 9)
    strain = network[0].frequency_domain_strain.copy()
    whole, *parts = (
        replicate(network, CUSP, fit.posterior, numbers, **WHEN)
        for numbers in (range(3), range(1), range(1, 3))
    )
    pd.testing.assert_frame_equal(whole, pd.concat(parts), check_exact=True)
    assert np.array_equal(strain, network[0].frequency_domain_strain)


def test_a_guided_evidence_is_the_unguided_one():
    _, fit = fitted_with_a_cusp("cusp", 12)
    for seed in range(3):
        network = noise(["H1", "L1"], 10 + seed)
        inject(network, CUSP, fit.posterior.iloc[seed].to_dict())
        cold = evidence(network, CUSP, error=0.1, **WHEN)
        warm = evidence(network, CUSP, error=0.3, guide=fit.posterior, **WHEN)
        assert warm.log_bayes_factor == pytest.approx(cold.log_bayes_factor, abs=0.75)
        assert warm.statistics["waveforms"] < cold.statistics["waveforms"]


@pytest.mark.parametrize(("name", "sky"), [("bbh", {}), ("cusp", {"dec": "Cosine(0, 1)"})])
def test_angles_map_back_to_the_cube_that_they_came_from(name, sky):
    model = get_model(name)
    prior = model.prior(sky, (20, 448))
    prior["geocent_time"] = Uniform(TRIGGER - 0.1, TRIGGER + 0.1)
    geometry = Geometry(Problem(noise(DETECTORS, 0), model, prior))
    cube = np.random.default_rng(0).random((geometry.dimensions, 50))
    angles = geometry.angles(cube)
    assert np.allclose(geometry.cube(pd.DataFrame(angles)), cube.T)


def test_a_replicate_that_did_not_converge_never_helps_to_reject():
    rows = {"log_bayes_factor": [1, 2, 3, 9], "converged": [False, True, True, True]}
    found = p_values(5, pd.DataFrame(rows | {"residual": 1, "observed_residual": 2}))
    assert (found.ppc_p_value, found.residual_p_value) == (3 / 5, 2 / 5)
    assert found.ppc_p_value_error == pytest.approx(np.sqrt(0.6 * 0.4 / 4))
