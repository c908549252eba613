from types import SimpleNamespace

import pytest

from followup.analysis import next_fits, plan_checks
from followup.evidence import Fit, Score
from followup.settings import Settings
from followup.verdict import Contest

MODELS = ["cusp", "bbh"]
SETTINGS = Settings(detectors="H1 L1", trigger_time=1e9, data_source="gaussian", model_names=MODELS)


def scores(cusp=-2, bbh=-2, wavelet=-2, h1=-2, l1=-2, unconverged=()):
    values = {Fit("noise_burst", detector): -3 for detector in (None, "H1", "L1", "twins")}
    values |= {Fit(x, detector): -3 for x in ("pulse", "spike") for detector in (None, "H1", "L1")}
    values |= {Fit("cusp"): cusp, Fit("bbh"): bbh, Fit("wavelet"): wavelet}
    values |= {Fit("wavelet", "H1"): h1, Fit("wavelet", "L1"): l1}
    return {fit: Score(value, 0.1, fit.label not in unconverged) for fit, value in values.items()}


def conclusion(found, level=1):
    verdict = Contest(found, MODELS, 0.1, {"H1": level}).decide()
    return verdict.label, verdict.model, verdict.rivals


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"cusp": 3}, ("noise", None, [])),
        ({"cusp": 7}, ("inconclusive", None, [])),
        ({"cusp": 95, "h1": 100}, ("glitch", None, [])),
        ({"cusp": 100, "h1": 50, "l1": 50}, ("inconclusive", None, [])),
        ({"cusp": 90, "bbh": 120, "h1": 50, "l1": 50}, ("signal", "bbh", [])),
        ({"cusp": 118, "bbh": 120, "h1": 50, "l1": 50}, ("signal", "bbh", ["cusp"])),
        ({"cusp": 90, "wavelet": 120, "h1": 50, "l1": 50}, ("signal", "unmodelled", [])),
    ],
)
def test_verdicts(values, expected):
    assert conclusion(scores(**values)) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"bbh": 3}, ("inconclusive", None, [])),
        ({"bbh": 120, "h1": 50, "l1": 50}, ("inconclusive", None, [])),
        ({"bbh": 97, "h1": 50, "l1": 50}, ("inconclusive", None, [])),
        ({"bbh": 60, "h1": 50, "l1": 50}, ("glitch", None, [])),
        ({"bbh": 60, "cusp": 120, "h1": 50, "l1": 50}, ("signal", "cusp", ["bbh"])),
    ],
)
def test_an_unconverged_evidence_decides_nothing_and_is_never_quoted(values, expected):
    found = scores(**values, unconverged=["bbh"])
    assert conclusion(found) == expected
    assert f"{values['bbh']}.00" not in " ".join(Contest(found, MODELS, 0.1, {}).decide().reasons)


def test_a_psd_that_does_not_describe_the_noise_voids_the_verdict():
    assert conclusion(scores(cusp=50), level=3)[0] == "inconclusive"


def test_the_leading_model_is_tried_as_a_glitch_before_it_is_called_a_signal():
    found = scores(cusp=200, wavelet=150, h1=152)
    assert next_fits(SETTINGS, found) == [Fit("cusp", "H1"), Fit("cusp", "L1")]
    found |= {Fit("cusp", "H1"): Score(206, 0.1), Fit("cusp", "L1"): Score(-2, 0.1)}
    assert next_fits(SETTINGS, found) == []
    assert conclusion(found)[0] == "glitch"
    assert next_fits(SETTINGS, scores()) == []


def planned(found, level=1, **changes):
    settings = SETTINGS.model_copy(update=changes)
    return plan_checks(settings, SimpleNamespace(noise_levels={"H1": level}), found)


@pytest.mark.parametrize(
    ("values", "level", "checked"),
    [
        ({"cusp": 118, "bbh": 120, "h1": 50, "l1": 50}, 1, True),
        ({"cusp": 101, "bbh": 102, "h1": 50, "l1": 50}, 1, True),  # too little coherence to say
        ({"cusp": 118, "bbh": 120, "h1": 50, "l1": 50}, 3, False),  # a wrong PSD
        ({"cusp": 90, "bbh": 120, "h1": 50, "l1": 50}, 1, False),
        ({"cusp": 90, "bbh": 91, "wavelet": 120, "h1": 50, "l1": 50}, 1, False),
        ({"cusp": 95, "bbh": 95, "h1": 100}, 1, False),
        ({"cusp": 7, "bbh": 7}, 1, False),
        ({}, 1, False),
    ],
)
def test_checks_run_by_themselves_only_between_close_models(values, level, checked):
    assert bool(planned(scores(**values), level)) == checked
    assert planned(scores(**values), level, checks="never") == []
    assert planned(scores(**values), level, checks="always")[-1].models == ("cusp", "bbh")


def test_batches_hold_every_replicate_once_and_a_sampled_model_has_none_unless_asked():
    def numbers(name, **changes):
        options = {"bbh": {"approximant": "IMRPhenomXPHM"}}
        found = scores(cusp=118, bbh=120, h1=50, l1=50)
        checks = planned(found, model_options=options, replicates=1234, **changes)
        return [
            n for each in checks if each.models == (name,) for n in range(each.start, each.stop)
        ]

    assert numbers("cusp") == numbers("bbh", checks="always") == list(range(1234))
    assert numbers("bbh") == []
