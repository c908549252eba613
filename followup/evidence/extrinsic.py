"""The inner integral: a template's likelihood, averaged over all that only moves or scales it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from followup.evidence import conditionals
from followup.evidence.filters import Filtered, MatchedFilter
from followup.evidence.geometry import Geometry
from followup.evidence.problem import Problem

BLOCK = 4096  # draws handled at once, to stay in the processor's cache
IMPOSSIBLE = -1e30  # in place of ln 0: finite, so that it can be tempered

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Averages:
    """A row a template: its averaged likelihood, and one draw chosen by its share of that."""

    log_likelihood: np.ndarray  # of an unbiased estimate
    effective_draws: np.ndarray
    samples: pd.DataFrame
    terms: np.ndarray  # (template, draw): the log-likelihoods that were averaged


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

    def __call__(
        self, shapes: np.ndarray, angles: np.ndarray, log_density: np.ndarray, rng: Generator
    ) -> Averages:
        """At points of unit cubes: `shapes` (template, axis) and `angles` (template, draw, axis).

        `log_density` is that of the proposal which the angles came from.
        """
        values = {key: self._prior[key].rescale(shapes[:, i]) for i, key in enumerate(self.shape)}
        rows = [{key: float(values[key][i]) for key in values} for i in range(len(shapes))]
        step = max(1, min(64, BLOCK // angles.shape[1]))
        parts = [slice(first, first + step) for first in range(0, len(rows), step)]
        blocks = [self._average(rows[at], angles[at], log_density[at], rng) for at in parts]
        found = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        samples = self._problem.samples(values | found, found["overlap"], found["power"])
        barred = np.logical_not(np.broadcast_to(self._problem.allows(samples), len(samples)))
        found["average"][barred] = found["terms"][barred] = IMPOSSIBLE
        return Averages(found["average"], found["effective"], samples, found["terms"])

    def cubes(self, samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The samples' shapes and angles as points of their unit cubes."""
        shapes = [self._prior[key].cdf(samples[key].to_numpy()) for key in self.shape]
        return np.reshape(shapes, (len(shapes), len(samples))).T, self.geometry.cube(samples)

    def _average(
        self, rows: list[dict], angles: np.ndarray, log_density: np.ndarray, rng: Generator
    ) -> Columns:
        frequencies = self.filter.frequencies
        templates = (self._model.template(frequencies, self._reference | row) for row in rows)
        filtered = self.filter(templates, circular=bool(self._model.ellipse))
        with np.errstate(divide="ignore"):
            columns, terms = self._complete(filtered, angles, rng)
        terms = np.maximum(terms, IMPOSSIBLE)
        log_weight = np.maximum(terms - log_density, IMPOSSIBLE)
        top = log_weight.max(axis=1)
        weight = np.exp(np.maximum(log_weight - top[:, None], -300))
        total = weight.sum(axis=1)
        pick = (weight.cumsum(axis=1) < (total * rng.random(len(rows)))[:, None]).sum(axis=1)
        chosen = {key: value[..., np.arange(len(rows)), pick].T for key, value in columns.items()}
        return chosen | {
            "average": top + np.log(total / weight.shape[1]),
            "effective": total**2 / (weight**2).sum(axis=1),
            "terms": terms,
        }

    def _complete(
        self, filtered: Filtered, angles: np.ndarray, rng: Generator
    ) -> tuple[Columns, np.ndarray]:
        """Draw time, turn and amplitude for given angles; the log of each draw's weight with them.

        Arrays are (template, draw), after a detector axis where they need one.
        """
        grid, geometry, model = self.filter, self.geometry, self._model
        shape = angles.shape[:2]
        named, delay, response = geometry(angles.reshape(math.prod(shape), geometry.dimensions).T)
        columns = {key: value.reshape(shape) for key, value in named.items()}
        response = response.reshape(-1, *shape)
        lag = grid.start + delay.reshape(-1, *shape) / grid.spacing
        power = filtered.power[..., None] * (response.real**2 + response.imag**2)
        skew = filtered.skew[..., None] * response**2

        snr_squared = filtered.snr_squared()
        cells = math.ceil(grid.width)
        cell, log_weight = conditionals.draw_cell(snr_squared, (lag + 1).astype(int), cells, rng)
        length = np.minimum(1, grid.width - cell)  # the window may end within its last cell
        time = cell + length / 2
        loudness = snr_squared.max(axis=2).sum(axis=0)[:, None]
        whitener = conditionals.Whitener(power.sum(axis=0), skew.sum(axis=0), 1 / (1 + loudness))
        overlaps = [(response.conj() * z).sum(axis=0) for z in filtered.at(time + lag, 2)]
        if geometry.turn:
            snr = [whitener.snr(each) for each in overlaps]
        else:
            snr = [each.real / np.abs(whitener.forward(np.ones(1))) for each in overlaps]
        offset, log_offset = conditionals.draw_offset(snr, length, rng)
        time += offset
        log_weight += log_offset + np.log(cells / grid.width)
        columns["geocent_time"] = grid.earliest + time * grid.spacing

        overlap = response.conj() * filtered.at(time + lag)[0]
        if geometry.turn:
            turn, log_turn = conditionals.draw_turn(whitener, overlap.sum(axis=0), rng)
            overlap, skew = overlap * turn, skew * turn.conj() ** 2
            log_weight += log_turn
            columns |= geometry.turned(columns["psi"], turn, rng)

        norm = filtered.norm[:, None]
        overlap, power = overlap.real * norm, np.maximum(power + skew.real, 0) * norm**2
        exponent = model.amplitude_power
        amplitude, log_amplitude = conditionals.draw_amplitude(
            self._prior[model.amplitude], exponent, overlap.sum(axis=0), power.sum(axis=0), rng
        )
        scale = amplitude**exponent
        overlap, power = overlap * scale, power * scale**2
        columns |= {model.amplitude: amplitude, "overlap": overlap, "power": power}
        return columns, log_weight + log_amplitude + (overlap - power / 2).sum(axis=0)
