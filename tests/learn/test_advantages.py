import jax
import numpy as np
import pytest

from jaxenv.learn import advantages
from jaxenv.learn.recurrence import discounted_sums

STEPS = {
    "reward": np.array([1.0, 2, 3, 4, 5]),
    "value": np.array([10.0, 20, 30, 40, 50]),
    "next_value": np.array([20.0, 100, 40, np.nan, 60]),
    "terminated": np.array([0, 0, 0, 1, 0], bool),
    "truncated": np.array([0, 1, 0, 1, 0], bool),
}
# The errors are 1, 32, -7, -36 and -15, and a quarter of each reaches the step before it.
EXPECTED = [9, 32, -16, -36, -15]


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_truncation_bootstraps_and_termination_does_not(as_on, platform):
    found = as_on(platform, lambda steps: advantages(**steps, gamma=0.5, gae_lambda=0.5), STEPS)
    assert found.tolist() == EXPECTED


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("length", [1, 2, 13])
def test_sums_go_on_from_the_first_and_carry_not_even_a_nan_past_a_cut(as_on, platform, length):
    generator = np.random.default_rng(length)
    terms, decay = generator.normal(size=(2, length, 40, 2)).astype(np.float32)
    terms[generator.random(terms.shape) < 0.1] = np.nan
    cuts, total, expected = generator.random((length, 40)) < 0.2, 3, []
    for t in range(length):
        expected.append(total := terms[t] + np.where(cuts[t, :, None], 0, decay[t] * total))
    found = as_on(platform, discounted_sums, terms, decay, cuts, np.float32(3))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_agents_share_their_lanes_flags():
    steps = {n: x if x.dtype == bool else np.stack([x, -x], axis=1) for n, x in STEPS.items()}
    found = jax.jit(advantages)(**steps, gamma=0.5, gae_lambda=0.5)
    assert found.tolist() == [[x, -x] for x in EXPECTED]


def test_a_column_of_values_is_refused():
    with pytest.raises(ValueError, match="one shape"):
        advantages(**STEPS | {"value": np.zeros((5, 1))}, gamma=0.5, gae_lambda=0.5)
