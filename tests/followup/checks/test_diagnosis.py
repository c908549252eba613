import pytest

from followup.checks.degeneracy import Degeneracy
from followup.checks.diagnosis import Findings, diagnose
from followup.checks.predictive import Predictive
from followup.verdict import Verdict

VERDICT = Verdict("signal", ["A signal."], "cusp", ["kink"])


def diagnosed(p_values, p_deg=1.0, contenders=("cusp", "kink"), replicates=200):
    predictive = {name: Predictive(0.5, 0, p, 0, replicates) for name, p in p_values.items()}
    pairs = [
        Degeneracy(["kink", "cusp"], threshold, p, 1, p)
        for threshold, p in [(0.99, 0), (0.97, p_deg)]
    ]
    return diagnose(VERDICT, list(contenders), Findings(predictive, pairs))


@pytest.mark.parametrize(
    ("cusp", "kink", "p_deg", "diagnosis", "inadequate", "words"),
    [
        (0.4, 0.005, 1.0, "model_inadequate", ["kink"], "find kink inadequate"),
        (0.005, 0.4, 1.0, "model_inadequate", ["cusp"], "find cusp inadequate"),
        (0.005, 0.01, 1.0, "all_inadequate", ["cusp", "kink"], "Every model"),
        (0.4, 0.3, 0.9, "degenerate", [], "are degenerate"),
        (0.4, 0.3, 0.1, "noise_limited", [], "noise is the limit"),
        (0.02, 0.01, 0.9, "degenerate", [], "are degenerate"),  # too alike to single one out
    ],
)
def test_the_decision_path(cusp, kink, p_deg, diagnosis, inadequate, words):
    verdict = diagnosed({"cusp": cusp, "kink": kink}, p_deg)
    assert (verdict.diagnosis, verdict.inadequate) == (diagnosis, inadequate)
    assert words in verdict.reasons[0]
    assert (verdict.label, verdict.model, verdict.rivals) == ("signal", "cusp", ["kink"])


def test_models_that_bayes_factors_tell_apart_are_not_called_degenerate():
    assert diagnosed({"cusp": 0.4, "kink": 0.3}, contenders=["cusp"]).diagnosis is None


def test_matches_are_read_among_the_models_that_pass():
    verdict = diagnosed(
        {"bbh": 0.005, "cusp": 0.4, "kink": 0.3}, contenders=["bbh", "cusp", "kink"]
    )
    assert (verdict.diagnosis, verdict.inadequate) == ("degenerate", ["bbh"])


def test_few_replicates_reject_only_at_their_least_p_value():
    assert diagnosed({"cusp": 0.4, "kink": 1 / 21}, replicates=20).inadequate == ["kink"]
    assert diagnosed({"cusp": 0.4, "kink": 2 / 21}, replicates=20).inadequate == []


def test_a_model_without_replicates_is_named_and_never_inadequate():
    verdict = diagnosed({"cusp": 0.005})
    assert (verdict.diagnosis, verdict.inadequate) == ("model_inadequate", ["cusp"])
    assert "No replicates were run for kink" in " ".join(verdict.reasons)
