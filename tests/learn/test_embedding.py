"""Looking up rows of weights, against multiplying the one-hots."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv import specs
from jaxenv.compiler import linking
from jaxenv.learn import Network

SPEC = {
    "a": specs.Box(-1, 1, 3),
    "grid": specs.Discrete(17, (5, 7)),
    "one": specs.Discrete(600),
    "small": specs.Discrete(4),
}


@pytest.fixture
def network(key):
    return Network.init(key, SPEC, 2, hidden=(70,))


@pytest.fixture
def inputs(key):
    drawn = specs.sample(key, specs.batched(specs.batched(SPEC, 6), 3))
    return drawn | {"grid": drawn["grid"].at[0, 0, 0, :2].set(np.int32([-1, 17]))}


def by_one_hots(network, inputs):
    last, first = (jax.tree.leaves(network.params)[i : i + 2] for i in (0, 2))
    hidden = jax.nn.relu(specs.encode(SPEC, inputs) @ first[1] + first[0][None, None])
    return hidden @ last[1] + last[0][None, None]


def looked_up(network, inputs):
    return network(inputs)


def assert_agree(transform, *arguments):
    found, expected = (jax.jit(transform(each))(*arguments) for each in (looked_up, by_one_hots))
    for mine, its in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert abs(its).max() > 0
        np.testing.assert_allclose(mine, its, atol=1e-5 * abs(its).max())


def slope(apply):
    return jax.grad(lambda network, inputs: (jnp.exp(9 * apply(network, inputs))).sum())


def test_only_a_cpu_looks_up_and_it_gives_the_same(network, inputs):
    traced = jax.jit(looked_up).trace(network, inputs)
    assert ("custom_call @jaxenv_" in traced.lower().as_text()) != bool(linking.find_obstacle())
    assert "jaxenv_" not in traced.lower(lowering_platforms=("cuda",)).as_text()
    assert_agree(lambda apply: apply, network, inputs)


def test_derivatives_of_both_modes_agree(network, inputs):
    def curvature(apply):
        return lambda network: jax.jvp(lambda at: slope(apply)(at, inputs), [network], [network])

    assert_agree(curvature, network)


def test_gradients_agree_within_and_around_vmap(network, inputs):
    both = jax.tree.map(lambda x: jnp.stack([x, -x]), network)
    assert_agree(lambda apply: jax.vmap(slope(apply), (0, None)), both, inputs)
    assert_agree(lambda apply: slope(jax.vmap(apply, (0, None))), both, inputs)
