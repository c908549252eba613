import bilby
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from followup.errors import FollowupError
from followup.waveforms import get_model
from followup.waveforms.notation import parse_prior

BAND = (20.0, 448.0)
QUANTILES = np.linspace(0.05, 0.95, 7)


@pytest.mark.parametrize(
    "text",
    [
        "Uniform(minimum=25, maximum=512)",
        "LogUniform(minimum=1e-23, maximum=1e-18, latex_label='$A$')",
        "bilby.core.prior.PowerLaw(alpha=-2, minimum=1, maximum=10)",
        "Uniform(minimum=0, maximum=2*np.pi, boundary='periodic')",
        "bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.125, maximum=1)",
        "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.8))",
        "TruncatedGaussian(mu=1, sigma=2, minimum=0, maximum=3)",
    ],
)
def test_notation_means_what_it_means_to_bilby(text):
    theirs = bilby.core.prior.PriorDict({"x": text})["x"]
    assert np.array_equal(
        parse_prior("x", text, BAND).rescale(QUANTILES), theirs.rescale(QUANTILES)
    )


def test_bounds_may_name_the_band():
    prior = parse_prior("x", "Uniform(minimum_frequency + 5, maximum_frequency / 2)", BAND)
    assert (prior.minimum, prior.maximum) == (25, 224)


@pytest.mark.parametrize(
    "text",
    [
        "LogUniform(1e-18, 1e-23)",
        "LogUniform(0, 1)",
        "Uniform(0, 1e999)",
        "Uniform(0)",
        "Uniform(0, '1')",
        "Uniform(*[0, 1])",
        "Uniform(0, 9**9**9)",
        "Uniform(0, 1).maximum",
        "Unifrom(0, 1)",
        "nan",
        "True",
        "",
        "(" * 200 + "1",
        "1+" * 400 + "1",
    ],
)
def test_a_bad_prior_is_refused_by_name(text):
    with pytest.raises(FollowupError, match="prior of f_high"):
        parse_prior("f_high", text, BAND)


def test_a_prior_is_never_run_as_code(tmp_path):
    mark = tmp_path / "mark"
    for form in ("{}", "Uniform(0, {})", "Uniform(0, 1, latex_label={})"):
        with pytest.raises(FollowupError):
            parse_prior("x", form.format(f"open({str(mark)!r}, 'w')"), BAND)
    assert not mark.exists()


WORDS = ["Uniform(", "Sine(", "PowerLaw(", ")", ",", "0", "2.5", "-", "/", "**", "pi", "unit=", "'"]


@settings(deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=10).map("".join))
def test_any_text_gives_a_usable_prior_or_a_refusal(text):
    try:
        prior = parse_prior("x", text, BAND)
    except FollowupError:
        return
    assert np.isfinite(prior.rescale(QUANTILES)).all()


def test_overrides_replace_or_fix_and_leave_the_rest():
    prior = get_model("cusp").prior({"f_high": 100, "dec": "Uniform(0, 1)"}, BAND)
    assert sorted(prior.fixed_keys) == ["f_high", "f_low"]
    assert (prior["f_high"].peak, prior["dec"].maximum) == (100, 1)
    assert prior["amplitude"].maximum == 1e-18


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"fhigh": 100}, "no prior for fhigh.*f_high"),
        ({"geocent_time": 0}, "time_window"),
        ({"amplitude": "Uniform(-1e-21, 1e-21)"}, "positive"),
    ],
)
def test_bad_overrides_are_refused(overrides, message):
    with pytest.raises(FollowupError, match=message):
        get_model("cusp").prior(overrides, BAND)
