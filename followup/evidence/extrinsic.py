"""The inner integral: a template's likelihood, averaged over all that only moves or scales it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import softmax

from followup.evidence import conditionals
from followup.evidence.filters import Filtered, MatchedFilter
from followup.evidence.geometry import Geometry
from followup.evidence.problem import Problem

BLOCK, MOST_TEMPLATES = 8192, 64  # draws handled at once, to stay in the processor's cache
EVEN_SHARE = 0.25  # of the draws go to all templates alike, in case their promise misleads
IMPOSSIBLE = -1e30  # in place of ln 0: finite, so that it can be tempered

Columns = dict[str, np.ndarray]
Points = tuple[np.ndarray, np.ndarray]  # by (point, axis), and the log of their density


@dataclass(frozen=True)
class Averages:
    """A row a template: its averaged likelihood, and one draw chosen by its share of that."""

    log_likelihood: np.ndarray  # of an unbiased estimate
    effective_draws: np.ndarray
    draws: np.ndarray
    samples: pd.DataFrame
    terms: np.ndarray  # the log-likelihoods that were averaged, one template's after another's


class ExtrinsicIntegral:
    """Importance sampling over sky, orientation, arrival time and amplitude.

    The other free parameters, `shape`, each need a waveform of their own.
    """

    def __init__(self, problem: Problem) -> None:
        model, window = problem.model, problem.prior["geocent_time"]
        self._problem, self._model, self._prior = problem, model, problem.prior
        self.network = problem.network
        self.filter = MatchedFilter(problem.network, window.minimum, window.maximum)
        self.geometry = Geometry(problem)
        self.shape = [
            key for key in model.shape_keys(self._prior) if key not in self.geometry.names
        ]
        self._reference = problem.fixed | {model.amplitude: 1.0}
        if model.ellipse:
            self._reference |= {model.ellipse.parameter: model.ellipse.circular, "phase": 0.0}

    def __call__(self, shapes: Points, angles: Points, coldness: float, rng: Generator) -> Averages:
        """At points of unit cubes, each set with the log of the density that it was drawn with.

        There are a whole number of angles for each shape. Most go to the templates that promise
        to count, in the likelihood to the power `coldness`.
        """
        values = {
            key: self._prior[key].rescale(shapes[0][:, i]) for i, key in enumerate(self.shape)
        }
        rows = [{key: float(values[key][i]) for key in values} for i in range(len(shapes[0]))]
        each = len(angles[0]) // len(rows)
        step, blocks = max(1, min(MOST_TEMPLATES, BLOCK // each)), []
        for first in range(0, len(rows), step):
            own, draws = slice(first, first + step), slice(first * each, (first + step) * each)
            drawn = angles[0][draws], angles[1][draws]
            blocks.append(self._average(rows[own], shapes[1][own], drawn, coldness, rng))
        found = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        named = self.geometry.angles(found["angles"].T)
        if self.geometry.turn:
            named |= self.geometry.turned(named["psi"], found["turn"], rng)
        samples = self._problem.samples(values | found | named, found["overlap"], found["power"])
        barred = np.logical_not(np.broadcast_to(self._problem.allows(samples), len(samples)))
        found["average"][barred] = found["terms"][barred.repeat(found["draws"])] = IMPOSSIBLE
        return Averages(
            found["average"], found["effective"], found["draws"], samples, found["terms"]
        )

    def cubes(self, samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The samples' shapes and angles as points of their unit cubes."""
        shapes = [self._prior[key].cdf(samples[key].to_numpy()) for key in self.shape]
        return np.reshape(shapes, (len(shapes), len(samples))).T, self.geometry.cube(samples)

    def _average(
        self,
        rows: list[dict],
        log_density: np.ndarray,
        angles: Points,
        coldness: float,
        rng: Generator,
    ) -> Columns:
        frequencies = self.filter.frequencies
        templates = (self._model.template(frequencies, self._reference | row) for row in rows)
        filtered = self.filter(templates, circular=bool(self._model.ellipse))
        snr_squared = filtered.snr_squared()
        promise = snr_squared.max(axis=2).sum(axis=0, dtype=float) / 2  # were it all coherent
        shares = EVEN_SHARE / len(rows) + (1 - EVEN_SHARE) * softmax(
            coldness * promise - log_density
        )
        ends = np.rint(np.cumsum(shares) * len(angles[0])).astype(int)
        draws = np.diff(ends, prepend=0)
        firsts, template = ends - draws, np.arange(len(rows)).repeat(draws)
        with np.errstate(divide="ignore"):
            columns, terms = self._complete(filtered, snr_squared, template, angles[0], rng)
        terms = np.maximum(terms, IMPOSSIBLE)
        log_weight = np.maximum(terms - angles[1], IMPOSSIBLE)
        top = np.maximum.reduceat(log_weight, firsts)
        weight = np.exp(np.maximum(log_weight - top[template], -300))
        total = np.add.reduceat(weight, firsts)
        marks = np.cumsum(total) - total * rng.random(len(rows))
        pick = np.searchsorted(np.cumsum(weight), marks).clip(firsts, ends - 1)
        return {key: value[..., pick].T for key, value in columns.items()} | {
            "average": top + np.log(total / draws),
            "effective": total**2 / np.add.reduceat(weight**2, firsts),
            "draws": draws,
            "terms": terms,
        }

    def _complete(
        self,
        filtered: Filtered,
        snr_squared: np.ndarray,
        template: np.ndarray,
        angles: np.ndarray,
        rng: Generator,
    ) -> tuple[Columns, np.ndarray]:
        """Draw time, turn and amplitude for given angles; the log of each draw's weight with them.

        Arrays are by draw, after a detector axis where they need one.
        """
        grid, geometry, model = self.filter, self.geometry, self._model
        delay, response = geometry(np.ascontiguousarray(angles.T))
        columns = {"angles": angles.T}
        lag = grid.start + delay / grid.spacing
        power = filtered.power.take(template, axis=1) * conditionals.squared(response)
        skew = filtered.skew.take(template, axis=1) * response**2

        cells, nearest = math.ceil(grid.width), (lag + 1).astype(int)
        cell, log_weight = conditionals.draw_cell(snr_squared, template, nearest, cells, rng)
        length = np.minimum(1, grid.width - cell)  # the window may end within its last cell
        time = cell + length / 2
        loudness = snr_squared.max(axis=2).sum(axis=0, dtype=float)[template]
        whitener = conditionals.Whitener(power.sum(axis=0), skew.sum(axis=0), 1 / (1 + loudness))
        overlaps = [(response.conj() * z).sum(axis=0) for z in filtered.at(template, time + lag, 2)]
        if geometry.turn:
            snr = [whitener.snr(each) for each in overlaps]
        else:
            snr = [each.real / np.abs(whitener.forward(np.ones(1))) for each in overlaps]
        offset, log_offset = conditionals.draw_offset(snr, length, rng)
        time += offset
        log_weight += log_offset + np.log(cells / grid.width)
        columns["geocent_time"] = grid.earliest + time * grid.spacing

        overlap = response.conj() * filtered.at(template, time + lag)[0]
        if geometry.turn:
            turn, log_turn = conditionals.draw_turn(whitener, overlap.sum(axis=0), rng)
            overlap, skew = overlap * turn, skew * turn.conj() ** 2
            power = power * conditionals.squared(turn)  # not exactly 1, which matters near a null
            log_weight += log_turn
            columns["turn"] = turn

        norm = filtered.norm[template]
        overlap, power = overlap.real * norm, np.maximum(power + skew.real, 0) * norm**2
        exponent = model.amplitude_power
        amplitude, log_amplitude = conditionals.draw_amplitude(
            self._prior[model.amplitude], exponent, overlap.sum(axis=0), power.sum(axis=0), rng
        )
        scale = amplitude**exponent
        overlap, power = overlap * scale, power * scale**2
        columns |= {model.amplitude: amplitude, "overlap": overlap, "power": power}
        return columns, log_weight + log_amplitude + (overlap - power / 2).sum(axis=0)
