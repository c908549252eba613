import numpy as np
import pytest

from gmmplus.ranking import folds

SEGMENT = 600.0


def slides(shifts, segments=24, n=6000, seed=0):
    """Triggers whose other detectors lie a super-lag's whole number of segments away."""
    rng = np.random.default_rng(seed)
    super_lag = rng.integers(len(shifts), size=n)
    segment = (rng.integers(segments, size=(n, 1)) + np.array(shifts)[super_lag]) % segments
    times = 1.3e9 + SEGMENT * (segment + rng.random(segment.shape))
    edges = folds.cell_edges(times, 1.3e9 + SEGMENT * np.arange(segments + 1))
    return edges, times, super_lag * 10**6 + 1, segment


LAYOUTS = {
    "lags only": [(0, 0)],
    "a chain": [(0, 0), (0, 1), (0, -1)],
    "a long chain": [(0, k) for k in range(-3, 4)],
    "all with all": [(0, k) for k in range(24)],
    "three detectors": [(0, 0, 0), (0, 1, -1), (0, 2, 1)],
}


@pytest.mark.parametrize("shifts", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_every_trigger_has_a_fold_that_saw_none_of_its_times(shifts, seed):
    edges, times, slide, segment = slides(shifts, seed=seed)
    split = folds.by_time(edges, times, slide, 6)
    zero_lag = times[:, :1] + 0.005 * np.arange(times.shape[1])
    trains = split.training(times, slide)
    assert trains.mean(axis=1).min() > 0.35
    for fold, own in (
        (split.assign(times, slide), segment),
        (split.assign(zero_lag, 0 * slide), segment[:, :1]),
    ):
        assert (fold >= 0).all()
        for k in range(len(split)):
            assert not set(own[fold == k].ravel()) & set(segment[trains[k]].ravel())


def test_new_data_is_shared_out_as_the_background_is():
    edges, times, slide, _ = slides(LAYOUTS["all with all"])
    split = folds.by_time(edges, times, slide, 4)
    old, new = (np.bincount(split.assign(t, slide)) / len(t) for t in (times, times + 1e6))
    np.testing.assert_allclose(new, old, atol=0.02)


def test_one_job_cannot_be_split_by_time():
    edges, times, slide, _ = slides([(0, 0)], segments=1)
    assert folds.by_time(edges, times, slide, 6) is None


def test_slides_are_dealt_by_livetime():
    seconds = np.random.default_rng(0).uniform(1, 3, 500)
    part = folds.divide_slides(np.arange(500), seconds, [0.7, 0.1, 0.2], np.random.default_rng(0))
    np.testing.assert_allclose(
        np.bincount(part, seconds) / seconds.sum(), [0.7, 0.1, 0.2], atol=0.005
    )
