import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from jaxenv import specs
from jaxenv.learn import ActionDistribution
from tests.envs.original import assert_frequencies

SPEC = {
    "a": specs.Discrete(3),
    "b": (specs.MultiDiscrete([2, 3]), specs.Box([0, -10], [4, -8])),
}
MASK = {
    "a": np.array([True, False, True]),
    "b": ((np.array([True, True]), np.array([False, False, True])), None),
}
OUTPUTS = np.array([1, 50, 0, 0.5, -0.5, 9, 9, -9, 0.25, -0.5], np.float32)
LOG_STD = np.log([0.5, 1]).astype(np.float32)
A, BRANCH = special.softmax([1, 0]), special.softmax([0.5, -0.5])
# In units that put the bounds at -1 and 1.
GAUSSIANS = stats.norm(0.25, 0.5), stats.norm(-0.5, 1)


def distribution(outputs=OUTPUTS, log_std=LOG_STD):
    return ActionDistribution(SPEC, jnp.asarray(outputs), jnp.asarray(log_std), MASK)


def test_log_probabilities_and_entropy_equal_scipys_and_have_finite_gradients():
    @jax.jit
    def measure(push):
        def terms(outputs, log_std):
            own = distribution(outputs, log_std)
            return jnp.stack([own.log_prob({"a": 2, "b": (np.array([0, 2]), push)}), own.entropy()])

        return terms(OUTPUTS, LOG_STD), jax.jacrev(terms, (0, 1))(OUTPUTS, LOG_STD)

    choices = np.log(A[1] * BRANCH[0])
    entropy = stats.entropy(A) + stats.entropy(BRANCH) + sum(g.entropy() for g in GAUSSIANS)
    for push, expected in [
        ([3, -9.25], GAUSSIANS[0].logpdf(0.5) + GAUSSIANS[1].logpdf(-0.25)),
        ([4, -10], GAUSSIANS[0].logsf(1) + GAUSSIANS[1].logcdf(-1)),
    ]:
        found, gradients = jax.device_get(measure(np.array(push, np.float32)))
        np.testing.assert_allclose(found, [choices + expected, entropy], rtol=1e-5)
        assert all(np.isfinite(gradient).all() for gradient in gradients)
        assert not gradients[0][:, [1, 5, 6]].any()


def test_samples_obey_the_mask_and_uneven_bounds(key):
    draw = jax.jit(lambda keys: (jax.vmap(distribution().sample)(keys), distribution().mode()))
    action, mode = jax.device_get(draw(jax.random.split(key, 4000)))
    specs.validate(specs.batched(SPEC, 4000), action)
    branches, push = action["b"]
    assert_frequencies(action["a"], [A[0], 0, A[1]])
    assert_frequencies(branches[:, 0], BRANCH)
    assert (branches[:, 1] == 2).all()
    edges = GAUSSIANS[0].cdf([-np.inf, 0, 0.5, 1, np.inf])
    assert_frequencies(np.digitize(push[:, 0], [2, 3, 4]), np.diff(edges))
    assert jax.tree.map(np.ndarray.tolist, mode) == {"a": 0, "b": ([0, 2], [2.5, -9.5])}


def test_an_integer_box_has_the_probabilities_of_its_samples(key):
    @jax.jit
    def measure(keys):
        own = ActionDistribution(specs.Box(2, 6, (), np.int32), jnp.array([0.3]), -0.5)
        return jax.vmap(own.sample)(keys), jnp.exp(jax.vmap(own.log_prob)(jnp.arange(2, 7)))

    samples, probabilities = jax.device_get(measure(jax.random.split(key, 4000)))
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    assert_frequencies(samples - 2, probabilities.astype(float) / probabilities.astype(float).sum())


def test_unbounded_boxes_keep_their_own_units():
    spec = specs.Box([-np.inf, 5], [np.inf, np.inf])
    assert jax.jit(lambda x: ActionDistribution(spec, x).mode())(np.array([7.0, 2])).tolist() == [
        7,
        7,
    ]
