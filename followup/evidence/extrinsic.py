"""The inner integral: each template's likelihood, averaged over all that only moves or scales it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from bilby.core.prior import PriorDict
from bilby.gw.detector import InterferometerList
from numpy.random import Generator

from followup.evidence import conditionals
from followup.evidence.filters import Filtered, MatchedFilter
from followup.evidence.geometry import Geometry
from followup.evidence.proposal import Proposal
from followup.evidence.result import with_snrs
from followup.waveforms import Model

BLOCK = 8192  # draws handled at once, to stay in the processor's cache

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Averages:
    """A row a template: its averaged likelihood, and one draw chosen by its share of that."""

    log_likelihood: np.ndarray  # of an unbiased estimate
    effective_draws: np.ndarray
    angles: np.ndarray  # (template, dimension) in the geometry's cube
    samples: pd.DataFrame


class ExtrinsicIntegral:
    """Importance sampling over sky, orientation, arrival time and amplitude.

    The other free parameters, `shape`, each need a waveform of their own.
    """

    def __init__(self, interferometers: InterferometerList, model: Model, prior: PriorDict) -> None:
        self._model, self._prior = model, prior
        self._detectors = [each.name for each in interferometers]
        window = prior["geocent_time"]
        self.filter = MatchedFilter(interferometers, window.minimum, window.maximum)
        self.geometry = Geometry(interferometers, model, prior)
        extrinsic = {*self.geometry.names, model.amplitude, "geocent_time"}
        self.shape = [key for key in prior.non_fixed_keys if key not in extrinsic]
        self._fixed = {key: prior[key].peak for key in prior.fixed_keys}
        self._reference = {**self._fixed, model.amplitude: 1.0}
        if model.ellipse:
            self._reference |= {model.ellipse.parameter: model.ellipse.circular, "phase": 0.0}

    def __call__(self, cube: np.ndarray, angles: Proposal, draws: int, rng: Generator) -> Averages:
        """Average over `draws` for each point of `cube`, the shapes' (template, dimension)."""
        shapes = {key: self._prior[key].rescale(cube[:, i]) for i, key in enumerate(self.shape)}
        rows = [{key: float(shapes[key][i]) for key in shapes} for i in range(len(cube))]
        step = max(1, min(64, BLOCK // draws))
        blocks = [
            self._average(self._filtered(rows[first : first + step]), angles, draws, rng)
            for first in range(0, len(rows), step)
        ]
        found = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        values = found | shapes | self._fixed
        samples = pd.DataFrame({key: values[key] for key in self._prior})
        samples = with_snrs(samples, self._detectors, found["overlap"], found["power"])
        return Averages(found["average"], found["effective"], found["cube"], samples)

    def _filtered(self, rows: list[dict[str, float]]) -> Filtered:
        frequencies = self.filter.frequencies
        return self.filter(
            self._model.polarisations(frequencies, self._reference | row) for row in rows
        )

    def _average(self, filtered: Filtered, angles: Proposal, draws: int, rng: Generator) -> Columns:
        templates = len(filtered.norm)
        cube, inside = angles.draw(templates * draws, rng)
        log_weight = np.where(inside, -np.log(angles.density(cube)), -np.inf)
        with np.errstate(divide="ignore"):
            columns, log_ratio = self._complete(filtered, cube, draws, rng)
        log_weight = log_weight.reshape(templates, draws) + log_ratio

        top = np.maximum(log_weight.max(axis=1), -1e30)
        weight = np.exp(np.maximum(log_weight - top[:, None], -700))
        running = weight.cumsum(axis=1)
        total = running[:, -1]
        pick = (running < (total * rng.random(templates))[:, None]).sum(axis=1)
        columns["cube"] = (
            cube.T.reshape(-1, templates, draws) if cube.size else np.empty((0, templates, draws))
        )
        chosen = {key: value[..., np.arange(templates), pick].T for key, value in columns.items()}
        effective = total**2 / np.maximum((weight**2).sum(axis=1), 1)
        return chosen | {"average": top + np.log(total / draws), "effective": effective}

    def _complete(
        self, filtered: Filtered, cube: np.ndarray, draws: int, rng: Generator
    ) -> tuple[Columns, np.ndarray]:
        """Draw time, turn and amplitude for given angles; the log of each draw's weight with them.

        Arrays are (template, draw), after a detector axis where they need one.
        """
        grid, geometry, model = self.filter, self.geometry, self._model
        view = geometry(cube.T)
        shape = (len(filtered.norm), draws)
        columns = {key: value.reshape(shape) for key, value in view.angles.items()}
        response = view.response.reshape(-1, *shape)
        lag = grid.margin + view.delay.reshape(-1, *shape) / grid.spacing
        power = filtered.power[..., None] * (response.real**2 + response.imag**2)
        skew = filtered.skew[..., None] * response**2

        snr_squared = filtered.snr_squared()
        cells = int(np.ceil(grid.width))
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
            overlap, skew, log_weight = (
                overlap * turn,
                skew * turn.conj() ** 2,
                log_weight + log_turn,
            )
            first = self._prior[geometry.turn].minimum
            angle = (np.angle(turn) - geometry.harmonic * first) % (2 * np.pi)
            angle += 2 * np.pi * rng.integers(geometry.cycles, size=shape)
            columns[geometry.turn] = first + angle / geometry.harmonic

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
