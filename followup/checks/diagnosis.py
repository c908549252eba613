"""Why Bayes factors cannot choose a model: predictive checks first, then matches (Basilic, V)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from followup.checks import Check
from followup.checks.degeneracy import Degeneracy, degeneracy
from followup.checks.predictive import Predictive, p_values
from followup.evidence import Fit, Scores
from followup.verdict import Diagnosis, Verdict

FAILS_AT = 0.01  # a p-value; or the least that the replicates can give, if they are few
PASSES_ABOVE = 0.05  # a failure singles a model out only beside another that clearly passes
DEGENERATE_FROM = 0.5  # p_deg, at the lowest threshold

Tables = Mapping[Check, pd.DataFrame]


@dataclass(frozen=True)
class Findings:
    """Both are empty if no checks ran."""

    predictive: dict[str, Predictive]
    degeneracy: list[Degeneracy]


def joined(tables: Tables) -> dict[tuple[str, ...], pd.DataFrame]:
    """One table for each model, and one for each pair."""
    return {
        models: pd.concat([table for check, table in tables.items() if check.models == models])
        for models in dict.fromkeys(check.models for check in tables)
    }


def gather(tables: Tables, scores: Scores, thresholds: Sequence[float]) -> Findings:
    found = Findings({}, [])
    for models, table in joined(tables).items():
        if len(models) == 1:
            found.predictive[models[0]] = p_values(scores[Fit(models[0])].log_bayes_factor, table)
        else:
            found.degeneracy.extend(degeneracy(models, table, each) for each in thresholds)
    return found


def diagnose(verdict: Verdict, contenders: list[str], findings: Findings) -> Verdict:
    """Add what the checks show. `contenders` are the models that the Bayes factors leave."""
    paired = [name for each in findings.degeneracy for name in each.models]
    names = list(dict.fromkeys([*findings.predictive, *paired]))
    if not names:
        return verdict
    failed = _inadequate(names, findings.predictive)
    reasons = _on_predictive(names, findings.predictive)
    left = [name for name in contenders if name not in failed]
    diagnosis: Diagnosis | None = None
    summary = []
    if failed == names:
        diagnosis = "all_inadequate"
        summary.append("Every model checked is inadequate: none is likely to give such data.")
    elif failed:
        diagnosis = "model_inadequate"
        summary.append(f"The checks find {' and '.join(failed)} inadequate.")
    if len(left) > 1:
        pairs = {rival: _loosest(findings.degeneracy, left[0], rival) for rival in left[1:]}
        alike = [rival for rival, pair in pairs.items() if pair.p_deg >= DEGENERATE_FROM]
        diagnosis = "degenerate" if alike else "noise_limited"
        summary += _on_rivals(left[0], alike, [rival for rival in pairs if rival not in alike])
        reasons.append(_on_matches(list(pairs.values())))
    reasons = [" ".join([verdict.reasons[0], *summary]), *verdict.reasons[1:], *reasons]
    return replace(verdict, reasons=reasons, diagnosis=diagnosis, inadequate=failed)


def _level(found: Predictive) -> float:
    return max(FAILS_AT, 1 / (found.replicates + 1))


def _inadequate(names: list[str], predictive: Mapping[str, Predictive]) -> list[str]:
    """A model without replicates has the benefit of the doubt."""
    least = {name: min(p.ppc_p_value, p.residual_p_value) for name, p in predictive.items()}
    failed = [name for name in least if least[name] <= _level(predictive[name])]
    separated = any(least.get(name, 1) > PASSES_ABOVE for name in names)
    return failed if separated or failed == names else []


def _loosest(entries: Sequence[Degeneracy], *models: str) -> Degeneracy:
    own = [each for each in entries if set(each.models) == set(models)]
    return min(own, key=lambda each: each.threshold)


def _on_predictive(names: list[str], predictive: Mapping[str, Predictive]) -> list[str]:
    reasons = []
    if predictive:
        quoted = "; ".join(
            f"{name} {found.ppc_p_value:.2g} and {found.residual_p_value:.2g}"
            for name, found in predictive.items()
        )
        reasons.append(
            f"The predictive p-values, of ln B and of the residual, are: {quoted}. A model is "
            f"inadequate if either is {max(map(_level, predictive.values())):.2g} or less, while "
            f"another model has both over {PASSES_ABOVE:g} or all fail alike."
        )
    if skipped := [name for name in names if name not in predictive]:
        reasons.append(
            f"No replicates were run for {' or '.join(skipped)}, as each would take minutes or "
            "hours. Set `checks: always` to run them, best on a cluster."
        )
    return reasons


def _on_rivals(best: str, alike: list[str], unlike: list[str]) -> Iterator[str]:
    if alike:
        names = " and ".join([best, *alike])
        yield f"The {names} families are degenerate here: they fit with nearly the same waveforms."
    if unlike:
        names = f"{best} and {' or '.join(unlike)}"
        yield f"Between {names}, noise is the limit: they fit with different waveforms."


def _on_matches(pairs: Sequence[Degeneracy]) -> str:
    quoted = "; ".join(f"{' and '.join(each.models)} {each.p_deg:.2f}" for each in pairs)
    return (
        f"At a match of {pairs[0].threshold:g}, p_deg is: {quoted}. Two families are degenerate "
        f"if it is {DEGENERATE_FROM:g} or more."
    )
