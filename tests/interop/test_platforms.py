"""What the adapters do only on a GPU or a TPU is run here, and gives the CPU's results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop import exports
from tests.toys import Drift, assert_trees_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
STEPS = 7


def exported_play(env):
    """Return a learner's loop over the step that gymnax's and JaxMARL's exports share."""

    def step(state, key):
        action = specs.sample(key, env.spec.action)
        return exports.step_and_restart(env, key, state, action)

    def lane(key, time):
        state = exports.reset(env, key)[0].replace(time=time)
        return jax.lax.scan(step, state, jax.random.split(key, STEPS))

    return lambda key: jax.vmap(lane)(jax.random.split(key, 2), jnp.int32([0, 1]))


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MPE/SimpleSpread-v0"])
def test_an_export_plays_the_same_on_an_accelerator(key, as_on, env_id):
    play = exported_play(jaxenv.make(env_id, max_steps=3))
    here, there = (as_on(platform, play, key) for platform in ("cpu", "cuda"))
    assert_trees_close(here, there)
    assert there[1].done.sum(axis=0).tolist() == [0, 1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_only_a_cpu_asks_whether_an_export_needs_a_start(key, as_on, platform):
    starts = []

    class Counted(Drift):
        def initial(self, key):
            jax.debug.callback(lambda: starts.append(1))
            return super().initial(key)

    _, timesteps = as_on(platform, exported_play(Counted(max_steps=3)), key)
    jax.effects_barrier()
    needed = timesteps.done.any(axis=0).sum()
    assert 0 < needed < STEPS
    assert len(starts) == 1 + (needed if platform == "cpu" else STEPS)


@pytest.mark.slow
def test_craftaxs_worlds_are_the_same_made_together_as_one_by_one(key, as_on):
    # So few and so small, a CPU compiles them rightly even together.
    env = jaxenv.make("craftax:Craftax-Classic-Symbolic-v1", map_size=(16, 16))
    keys, loops = jax.random.split(key, 2), {}

    def maps(keys):
        return jax.vmap(lambda key: env.begin(key).inner.map)(keys)

    def worlds(platform):
        def traced(keys):
            loops[platform] = str(jax.make_jaxpr(maps)(keys)).count("scan[")
            return maps(keys)

        return as_on(platform, traced, keys)

    here, there = worlds("cpu"), worlds("cuda")
    np.testing.assert_array_equal(here, there)
    assert (here[0] != here[1]).any()
    assert loops["cpu"] == loops["cuda"] + 1  # The one over lanes.
