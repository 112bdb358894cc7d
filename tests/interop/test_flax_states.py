"""Flax saves the state that any export gives, whatever a task keeps in it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization

import jaxenv
from jaxenv import wrappers
from jaxenv.interop import exports
from tests.ids import every_id
from tests.toys import Clock


class KeepsItsKey(Clock):
    def initial(self, key):
        return {"key": key}

    def observe(self, state):
        return jaxenv.specs.zeros(self.spec.observation)

    info = jaxenv.Env.info


def assert_survives(saved, blank):
    restored = serialization.from_bytes({"env": blank}, serialization.to_bytes({"env": saved}))
    assert jax.tree.all(jax.tree.map(jnp.array_equal, restored["env"], saved))


@pytest.mark.parametrize("env_id", every_id("Hopper-v5", "Overcooked-v0"))
def test_a_tasks_state(key, env_id):
    env = wrappers.FrameStack(jaxenv.make(env_id), 2)
    shapes = jax.eval_shape(exports.reset, env, key)[0]
    saved, blank = (
        jax.tree.map(lambda leaf, n=n: np.full(leaf.shape, n, leaf.dtype), shapes) for n in (1, 0)
    )
    assert_survives(saved, blank)


def test_a_state_with_a_key(key):
    assert_survives(*(KeepsItsKey().reset(each)[0] for each in jax.random.split(key)))


def test_another_tasks_state_is_refused(key):
    saved = serialization.to_bytes(KeepsItsKey().reset(key)[0])
    with pytest.raises(ValueError, match=r"another task.*inner\.key"):
        serialization.from_bytes(Clock().reset(key)[0], saved)
