import jax
import numpy as np

from jaxenv.learn.contract.episodes import Totals, episode_metrics, with_gaps
from tests.toys import Fuse


def test_a_mean_over_no_episodes_is_zero_until_it_is_made_a_gap():
    threes, done = np.full((2, 1, 2), 3, np.float32), np.array([[[0, 0]], [[0, 1]]], bool)
    measure = jax.jit(jax.vmap(lambda totals, done: episode_metrics(Fuse().spec, totals, done)))
    with jax.debug_nans(True):
        metrics = jax.device_get(measure(Totals(threes, threes.astype(np.int32)), done))
    assert metrics["mean_return"].tolist() == metrics["mean_length"].tolist() == [0, 3]
    marked = with_gaps(metrics, np.where)
    np.testing.assert_array_equal(marked["mean_return"], [np.nan, 3])
    assert marked["episodes"].tolist() == [0, 1]
