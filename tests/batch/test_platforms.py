"""Programs for CUDA and TPU lower, with those platforms' choices, and never call the host."""

import re

import jax
import pytest

import jaxenv
from jaxenv import learn
from jaxenv.learn import ppo
from tests.ids import every_id

# Lane counts that no other test uses, since JAX's caches do not know that the backend has changed.
PLATFORMS = {"cuda": ("gpu", 88), "tpu": ("tpu", 104)}


@pytest.fixture(params=PLATFORMS)
def platform(request, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: PLATFORMS[request.param][0])
    return request.param


def assert_lowers(platform, function, *arguments):
    def arrays(*arguments):
        return jax.tree.leaves(function(*arguments))

    program = jax.export.export(jax.jit(arrays), platforms=[platform])(*arguments).mlir_module()
    assert "stablehlo.while" in program
    assert not re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", program)


@pytest.mark.parametrize("env_id", every_id(but_first="CartPole-v1"))
def test_a_rollout(key, platform, env_id):
    batch = jaxenv.Batch(jaxenv.make(env_id), PLATFORMS[platform][1])
    assert_lowers(platform, lambda k: jaxenv.rollout(k, batch, jaxenv.random_policy(batch), 8), key)


def test_a_ppo_update_with_pictures_masks_and_memory(key, platform):
    env = jaxenv.make("Courier-v0")
    settings = learn.Settings(lanes=PLATFORMS[platform][1], memory_size=8)
    assert_lowers(platform, lambda k: ppo.update(ppo.begin(k, env, settings), env, settings), key)
