"""Stretches of time, as (start, stop) rows of GPS seconds."""

import numpy as np

from gmmplus.triggers.production import LATEST_GPS


def coalesce(segments: np.ndarray) -> np.ndarray:
    """The same times as sorted segments that do not touch."""
    if not len(segments):
        return segments
    starts, stops = segments[np.argsort(segments[:, 0])].T
    stops = np.maximum.accumulate(stops)
    gap = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.r_[True, gap]], stops[np.r_[gap, True]]])


def within(times: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Which times lie in coalesced segments."""
    return np.searchsorted(segments.ravel(), times, side="right") % 2 == 1


def covered(spans: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """The seconds of each (start, stop) span that lie in coalesced segments."""
    if not len(segments):
        return np.zeros(len(spans))
    total = np.r_[0, np.cumsum(segments[:, 1] - segments[:, 0])]
    edges, so_far = segments.ravel(), np.repeat(total, 2)[1:-1]
    return np.diff(np.interp(spans, edges, so_far))[:, 0]


def complement(segments: np.ndarray) -> np.ndarray:
    """All the time that coalesced segments leave out."""
    gaps = np.r_[-LATEST_GPS, segments.ravel(), LATEST_GPS].reshape(-1, 2)
    return gaps[gaps[:, 0] < gaps[:, 1]]


def intersect(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return complement(coalesce(np.vstack([complement(first), complement(second)])))


def stretches(times: np.ndarray) -> np.ndarray:
    """The time that triggers cover, where no job says: all but the gaps too long for chance."""
    seconds = np.unique(np.floor(times))
    if len(seconds) < 2:
        return seconds[:, None] + [-1, 2]
    usual = np.quantile(np.diff(seconds), 0.9, method="lower")  # six of these come once in 10^6
    reach = max(3 * usual, 30)
    return coalesce(seconds[:, None] + [-reach, reach]) + np.array([1, -1]) * (reach - usual - 1)
