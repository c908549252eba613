"""From evidences to a conclusion: noise, glitch, signal or inconclusive."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from followup.evidence import Fit, Score, Scores
from followup.glitch import SHAPES, glitch_score, glitch_shapes

Label = Literal["noise", "glitch", "signal", "inconclusive"]
Diagnosis = Literal["model_inadequate", "all_inadequate", "degenerate", "noise_limited"]

# Thresholds on the natural log of a Bayes factor.
NOISE_BELOW = 5.0  # against noise, for every hypothesis
DETECTED_ABOVE = 8.0  # against noise, for a signal
SIGNAL_ABOVE = 5.0  # signal against glitch. Most candidates are glitches, so the bar is high
GLITCH_BELOW = 0.0  # signal against glitch
DISTINCT_ABOVE = 5.0  # between two models
DOUBT = 5.0  # how far an estimate that has not converged is taken to fall short
WRONG_PSD = 2.0  # a factor between the noise's power and its PSD that voids the evidences

UNMODELLED = "unmodelled"


@dataclass(frozen=True)
class Verdict:
    label: Label
    reasons: list[str]  # in plain words; the first is a summary
    model: str | None = None  # of a signal: the best, or UNMODELLED if none fits
    rivals: list[str] = field(default_factory=list)  # models that it cannot be told from
    signal_against_glitch: float | None = None  # ln B, if both sides converged
    diagnosis: Diagnosis | None = None  # what the checks found, if they ran and found anything
    inadequate: list[str] = field(default_factory=list)  # models that failed a predictive check
    shaped_like: str | None = None  # the model or shape of a transient that one detector holds
    unseen_share: float | None = None  # of such signals, that the other detectors would miss


@dataclass(frozen=True)
class Contest:
    """Noise, glitches and signals, as the evidences so far weigh them."""

    scores: Scores
    model_names: list[str]
    time_window: float
    noise_levels: Mapping[str, float]

    def decide(self) -> Verdict:
        """Is anything there; is it coherent; and then, which model fits it?"""
        label, summary = self._judge(self.scores)
        name, signal = best_signal(self.scores)
        glitch = glitch_score(self.scores, self.time_window)
        settled = signal.converged and glitch.converged
        margin = signal.log_bayes_factor - glitch.log_bayes_factor if settled else None
        reasons = [
            f"Against Gaussian noise, the best coherent signal ({name}) has {_quote(signal)} and "
            f"glitches have {_quote(glitch)}. Noise needs both under {NOISE_BELOW:g}; a signal "
            f"needs more than {DETECTED_ABOVE:g}."
        ]
        if label != "noise" and margin is not None:
            reasons.append(
                f"Signal against glitch has ln B = {margin:.1f}. A signal needs more than "
                f"{SIGNAL_ABOVE:g}, and a glitch less than {GLITCH_BELOW:g}."
            )
        if doubts := self._doubts(label):
            return Verdict("inconclusive", doubts + reasons, signal_against_glitch=margin)
        if label != "signal":
            return Verdict(label, [summary, *reasons], signal_against_glitch=margin)
        model, rivals, ranking = self._rank()
        rule = f"Two models are told apart when their ln B differ by over {DISTINCT_ABOVE:g}."
        return Verdict(label, [summary + ranking, *reasons, rule], model, rivals, margin)

    def contenders(self) -> list[str]:
        """The models that cannot be told from the best, it first, if there may be a signal."""
        label, _ = self._judge(self.scores)
        audible = best_signal(self.scores)[1].log_bayes_factor > DETECTED_ABOVE
        return self._leaders() if label != "glitch" and audible and not self._doubts(label) else []

    def _judge(self, scores: Scores) -> tuple[Label, str]:
        """What such scores would show, and the same in words."""
        signal = best_signal(scores)[1].log_bayes_factor
        glitch = glitch_score(scores, self.time_window).log_bayes_factor
        if max(signal, glitch) < NOISE_BELOW:
            return "noise", "Nothing stands out from Gaussian noise."
        if signal - glitch < GLITCH_BELOW:
            alone = {name: pair[1].log_bayes_factor for name, pair in glitch_shapes(scores).items()}
            bar = min(max(alone.values()), NOISE_BELOW)
            where = " and ".join(name for name, value in alone.items() if value >= bar)
            summary = f"Unrelated noise transients, clearest in {where}, fit better than a signal."
            return "glitch", summary
        if len(glitch_shapes(scores)) == 1:
            return "inconclusive", "One detector cannot tell a signal from a glitch."
        if not signal - glitch > SIGNAL_ABOVE:
            return "inconclusive", "The detectors agree too little to tell a signal from glitches."
        if not signal > DETECTED_ABOVE:
            return "inconclusive", "Too faint to tell from Gaussian noise."
        return "signal", "A coherent signal"

    def _doubts(self, label: Label) -> list[str]:
        """Why the label cannot be trusted, if it cannot."""
        scores = self.scores
        doubts = [
            f"The noise in {name} has {level:.2g} times the power of its PSD: mend psd_source."
            for name, level in self.noise_levels.items()
            if not 1 / WRONG_PSD < level < WRONG_PSD
        ]
        for fit, score in scores.items():
            if not score.converged and self._judge({**scores, fit: score.plus(DOUBT)})[0] != label:
                doubts.append(f"The evidence for {fit.label} did not converge, and it matters.")
        if label == "signal":
            firm = {fit: score for fit, score in scores.items() if score.converged or fit.detector}
            if all(fit.detector for fit in firm) or self._judge(firm)[0] != label:
                doubts += ["It looks like a signal, but only by evidences that did not converge."]
        return doubts

    def _leaders(self) -> list[str]:
        """The best model and those close behind it; none if a flexible shape is clearly better."""
        fitted = {name: self.scores[Fit(name)] for name in self.model_names}
        values = {name: score.log_bayes_factor for name, score in fitted.items() if score.converged}
        ranked = sorted(values, key=values.__getitem__, reverse=True)
        bar = best_signal(self.scores)[1].log_bayes_factor - DISTINCT_ABOVE
        if not ranked or values[ranked[0]] < bar:
            return []
        return [name for name in ranked if values[ranked[0]] - values[name] < DISTINCT_ABOVE]

    def _rank(self) -> tuple[str | None, list[str], str]:
        """A signal's model, its rivals, and the end of a sentence on them."""
        unranked = [name for name in self.model_names if not self.scores[Fit(name)].converged]
        caveat = f" Not ranked, for want of convergence: {', '.join(unranked)}." if unranked else ""
        if leaders := self._leaders():
            best, *close = leaders
            unclear = f", but not clearly better than by {' or '.join(close)}" if close else ""
            return best, close + unranked, f", best fitted by {best}{unclear}.{caveat}"
        if unranked:
            return None, unranked, f".{caveat}"
        shape = max(SHAPES, key=lambda name: self.scores[Fit(name)].log_bayes_factor)
        return UNMODELLED, [], f", which a {shape} fits better than any model."


def best_signal(scores: Scores) -> tuple[str, Score]:
    coherent = [(fit.model, score) for fit, score in scores.items() if not fit.detector]
    return max(coherent, key=lambda pair: pair[1].log_bayes_factor)


def _quote(score: Score) -> str:
    if not score.converged:
        return "no converged evidence"
    return f"ln B = {score.log_bayes_factor:.2f} ± {score.log_bayes_factor_error:.2f}"
