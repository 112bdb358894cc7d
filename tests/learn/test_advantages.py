import jax
import numpy as np
import pytest

from jaxenv.learn import advantages

STEPS = {
    "reward": np.array([1.0, 2, 3, 4, 5]),
    "value": np.array([10.0, 20, 30, 40, 50]),
    "next_value": np.array([20.0, 100, 40, np.nan, 60]),
    "terminated": np.array([0, 0, 0, 1, 0], bool),
    "truncated": np.array([0, 1, 0, 1, 0], bool),
}
# The errors are 1, 32, -7, -36 and -15, and a quarter of each reaches the step before it.
EXPECTED = [9, 32, -16, -36, -15]


def test_truncation_bootstraps_and_termination_does_not():
    assert jax.jit(advantages)(**STEPS, gamma=0.5, gae_lambda=0.5).tolist() == EXPECTED


def test_agents_share_their_lanes_flags():
    steps = {n: x if x.dtype == bool else np.stack([x, -x], axis=1) for n, x in STEPS.items()}
    found = jax.jit(advantages)(**steps, gamma=0.5, gae_lambda=0.5)
    assert found.tolist() == [[x, -x] for x in EXPECTED]


def test_a_column_of_values_is_refused():
    with pytest.raises(ValueError, match="one shape"):
        advantages(**STEPS | {"value": np.zeros((5, 1))}, gamma=0.5, gae_lambda=0.5)
