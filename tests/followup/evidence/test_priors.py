"""Priors in pieces, with constraints, from files, and with the posterior at their edges."""

import math

import numpy as np
import pytest
from pydantic import ValidationError

from followup.analysis import prepare
from followup.errors import FollowupError
from followup.evidence import evidence
from followup.evidence.pieces import piecewise
from followup.settings import Settings
from followup.verdict.remarks import leanings
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, inject, injection, noise

FIXED = {"chi_1": 0, "chi_2": 0, "mass_ratio": 0.8}
QUIET = {"detectors": "H1 L1", "trigger_time": TRIGGER, "data_source": "gaussian"}


def binary(chirp_mass, duration=2):
    model, network = get_model("bbh"), noise(["H1", "L1"], 0, duration)
    inject(network, model, injection(model) | FIXED | {"chirp_mass": chirp_mass}, 14)
    return network, model


def fit(function, network, model, **priors):
    return function(network, model, priors=FIXED | priors, trigger_time=TRIGGER, error=0.1)


@pytest.mark.parametrize("chirp_mass", [8, 40])
def test_pieces_give_the_whole_priors_evidence_whether_or_not_the_light_one_is_computed(chirp_mass):
    data = binary(chirp_mass, 4)
    pieces, whole = (
        fit(piecewise, *data),
        fit(evidence, *data, chirp_mass=f"LogUniform({chirp_mass / 1.3}, {chirp_mass * 1.3})"),
    )
    share = math.log(1.3**2) / math.log(200 / 5)
    assert pieces.log_bayes_factor == pytest.approx(
        whole.log_bayes_factor + math.log(share), abs=0.35
    )
    assert pieces.posterior["chirp_mass"].median() == pytest.approx(chirp_mass, rel=0.1)
    assert pieces.priors["chirp_mass"].minimum == 5


def test_a_constraint_is_the_narrower_prior_that_it_implies_and_the_posterior_leans_on_that():
    data, per_chirp_mass = binary(30), 1.8**0.2 / 0.8**0.6
    limit = f"Constraint(minimum=0, maximum={28 * per_chirp_mass})"
    constrained = fit(evidence, *data, chirp_mass="Uniform(15, 60)", mass_1=limit)
    narrowed = fit(evidence, *data, chirp_mass="Uniform(15, 28)")
    assert constrained.converged and constrained.posterior["chirp_mass"].max() < 28
    assert constrained.log_bayes_factor == pytest.approx(narrowed.log_bayes_factor, abs=0.35)
    assert leanings(narrowed) == ["chirp_mass's upper edge, 28"]
    assert leanings(fit(evidence, *data)) == []


def test_a_bilby_prior_file_is_read_and_never_run(tmp_path):
    (file := tmp_path / "a.prior").write_text(
        "# mine\nchirp_mass = bilby.gw.prior.UniformInComponentsChirpMass(name='chirp_mass', "
        "minimum=25, maximum=100)\nmass_1 = Constraint(name='mass_1', minimum=5, maximum=100)\n"
        "phase = Uniform(name='phase', minimum=0, maximum=2 * np.pi, boundary='periodic')\n"
    )
    priors = Settings(**QUIET, priors={"bbh": file}).priors["bbh"]
    assert get_model("bbh").prior(priors, (20, 500))["chirp_mass"].minimum == 25
    file.write_text(f"chirp_mass = __import__('pathlib').Path('{tmp_path}/ran').touch()")
    with pytest.raises(FollowupError, match="Cannot read the prior of chirp_mass"):
        prepare(Settings(**QUIET, priors={"bbh": file}))
    assert not (tmp_path / "ran").exists()
    file.write_text("# a failed export")
    with pytest.raises(ValidationError, match=r"a\.prior: has no line"):
        Settings(**QUIET, priors={"bbh": file})
    file.write_text("import os")
    with pytest.raises(ValidationError, match=r"a\.prior, line 1"):
        Settings(**QUIET, priors={"bbh": file})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", [r"$\theta_\odot$", r"$\\theta_\\odot$"])
def test_a_label_stays_latex(label):
    prior = get_model("cusp").prior(
        {"f_high": f"Uniform(30, 90, latex_label='{label}')"}, (20, 500)
    )
    assert prior["f_high"].latex_label == r"$\theta_\odot$"


def test_a_sampler_that_gives_no_evidence_is_refused_before_it_starts():
    with pytest.raises(FollowupError, match="emcee gives no evidence"):
        prepare(Settings(**QUIET, engine="emcee"))


def test_the_interpolated_binary_is_lals_own():
    model, rng = get_model("bbh"), np.random.default_rng(0)
    frequencies, prior = (
        np.arange(20, 1000, 0.125),
        model.prior({"chirp_mass": "LogUniform(5, 200)"}, (20, 1000)),
    )
    for _ in range(40):
        values = {key: each.rescale(rng.random()) for key, each in prior.items()}
        values |= {"theta_jn": 0, "phase": 0}
        exact = model.polarisations(frequencies, values)[0]
        assert np.linalg.norm(
            model.template(frequencies, values)[0] - exact
        ) < 2e-3 * np.linalg.norm(exact)
