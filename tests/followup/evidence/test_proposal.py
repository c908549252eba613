import numpy as np
import pytest
from scipy import stats

from followup.evidence.proposal import PRIOR_SHARE, Population, Proposal


def kernels(dimensions, width, rng):
    roots = width * (np.eye(dimensions) + 0.3 * rng.random((3, dimensions, dimensions)))
    return 0.3 + 0.4 * rng.random((3, dimensions)), roots @ roots.mT


@pytest.mark.parametrize(("dimensions", "freedom"), [(1, 7), (4, 4), (6, 10), (13, 19)])
@pytest.mark.parametrize("width", [1e-4, 0.1])
def test_the_density_is_scipys_mixture_of_students(dimensions, freedom, width):
    rng = np.random.default_rng(0)
    own = kernels(dimensions, width, rng)
    points, _ = (proposal := Proposal(dimensions, [own])).draw(200, rng)
    each = [stats.multivariate_t(*kernel, freedom).pdf(points) for kernel in zip(*own, strict=True)]
    expected = PRIOR_SHARE + (1 - PRIOR_SHARE) * np.mean(each, axis=0)
    np.testing.assert_allclose(proposal.density(points), expected, rtol=1e-4)


@pytest.mark.parametrize("dimensions", [1, 3, 6])
def test_weighted_draws_fill_the_cube_evenly(dimensions):
    rng = np.random.default_rng(1)
    points, log_density = Proposal(dimensions, [kernels(dimensions, 0.2, rng)]).draw(200_000, rng)
    middle = np.all(np.abs(points - 0.5) < 0.3, axis=1)
    assert np.mean(np.exp(-log_density)) == pytest.approx(1, abs=0.02)
    assert np.mean(middle * np.exp(-log_density)) == pytest.approx(0.6**dimensions, rel=0.02)


def test_a_proposal_reaches_past_the_edge_of_what_was_drawn():
    """Half of a peak has been seen. Two rounds must put a few points well into the other half."""
    rng, beyond = np.random.default_rng(0), []
    for _ in range(10):
        offsets = rng.uniform([-3, 0], [3, 3], (600, 2))
        seen = Population(0.5 + 0.01 * offsets, -(offsets**2).sum(axis=1) / 2, np.zeros(600))
        points, _ = seen.proposal(1, 56, rng).draw(4000, rng)
        beyond.append((points[:, 1] < 0.495) & (np.abs(points - 0.5) < 0.03).all(axis=1))
    assert 400 * np.mean(beyond) > 3
