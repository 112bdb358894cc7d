import jax
import numpy as np
import pytest

from jaxenv.learn import RunningStatistics


@jax.jit
def after(batches):
    start = RunningStatistics.empty(batches.shape[2:])
    return jax.lax.scan(lambda so_far, batch: (so_far.update(batch), None), start, batches)[0]


def test_equals_numpy_and_passes_over_what_is_not_finite():
    batches = np.random.default_rng(0).normal([1000, 0], [2, 0.01], (20, 50, 2)).astype("f4")
    batches[0, :, 0], batches[3, 4, 1], batches[9, 1, 1] = np.nan, np.inf, np.nan
    clean = np.where(np.isfinite(batches), batches, np.nan).astype(float)
    found = after(batches)
    assert found.count.tolist() == [950, 998]
    np.testing.assert_allclose(found.mean, np.nanmean(clean, (0, 1)), rtol=1e-5)
    np.testing.assert_allclose(found.variance, np.nanvar(clean, (0, 1)), rtol=1e-4)


def test_still_moves_at_ten_billion_samples():
    """Each batch here is too small a share to change a plain float32 count or mean."""
    old, new, batch = 1e10, 1e8, np.tile(np.float32([100, 104]), 50)
    start = RunningStatistics(*np.float32([old, 100, 1]), np.zeros(3, np.float32))
    steps = int(new) // len(batch)
    end = jax.jit(lambda s, batch: jax.lax.fori_loop(0, steps, lambda _, s: s.update(batch), s))(
        start, batch
    )
    share = new / (old + new)
    assert end.count == pytest.approx(old + new, rel=1e-6)
    assert end.mean == pytest.approx(100 + 2 * share, abs=1e-5)
    assert end.variance == pytest.approx(1 + 3 * share + 4 * share * (1 - share), rel=1e-5)
