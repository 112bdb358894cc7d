"""Craftax's own games through the adapter."""

import jax
import numpy as np
import pytest
from craftax.craftax_env import make_craftax_env_from_name

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings

CLASSIC, FULL = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
pytestmark = pytest.mark.usefixtures("quick_compiles")
BOTH = (
    pytest.param(CLASSIC, marks=pytest.mark.slow),
    pytest.param(FULL, marks=pytest.mark.exhaustive),
)


@pytest.mark.parametrize("name", BOTH)
def test_it_plays_as_craftax_does_and_its_limit_is_a_truncation(key, name):
    env = jaxenv.make(f"craftax:{name}", day_length=50, max_timesteps=12)
    peer = make_craftax_env_from_name(name, auto_reset=False)
    params = peer.default_params.replace(day_length=50, max_timesteps=12)
    (state, timestep), step = jax.jit(env.reset)(key), jax.jit(env.step)
    with default_settings():
        seen, theirs = peer.reset(key, params)
    np.testing.assert_allclose(timestep.observation, seen, atol=1e-6)
    theirs = state.inner.inner  # Its types are those that a step keeps.
    for time, step_key in enumerate(jax.random.split(key, 12)):
        state, timestep = step(step_key, state, 1 + time % 5)
        with default_settings():
            seen, theirs, reward, done, _ = peer.step(step_key, theirs, 1 + time % 5, params)
        np.testing.assert_allclose(timestep.observation, seen, atol=1e-6)
        assert (timestep.reward, timestep.truncated, timestep.terminated) == (reward, done, False)
        specs.validate(env.spec.observation, timestep.observation)
    assert done


@pytest.mark.parametrize("name", BOTH)
def test_many_worlds_at_once_are_those_that_craftax_makes_alone(key, name):
    env, keys = jaxenv.make(f"craftax:{name}"), jax.random.split(key, 64)
    together = jax.jit(jax.vmap(lambda key: env.initial(key).inner.map))(keys)
    with default_settings():
        alone = [env.peer.reset(key)[1].map for key in keys]
    assert np.mean(together != np.array(alone)) < 1e-4


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", BOTH)
def test_evaluate_gives_the_rates_of_its_achievements(key, name):
    env = jaxenv.make(f"craftax:{name}")
    score = jax.jit(lambda: jaxenv.evaluate(key, env, jaxenv.random_policy(env), 16))()
    assert score.finished.all()
    measures = score.measures(env)
    assert len(measures) == 1 + {CLASSIC: 22, FULL: 67}[name]
    assert measures["achievements/wake_up"] > 50
    assert measures["achievements/collect_diamond"] == 0


def test_the_full_game_has_its_spec_and_its_options():
    env = jaxenv.make(f"craftax:{FULL}", god_mode=True, max_melee_mobs=5)
    assert (env.spec.observation.shape, env.spec.action.n, env.max_steps) == ((8268,), 43, 100_000)
    assert (env.params.god_mode, env.peer.static_env_params.max_melee_mobs) == (True, 5)
    with pytest.raises(TypeError, match="day_length"):
        jaxenv.make(f"craftax:{FULL}", day_lenght=9)
    with pytest.raises(ValueError, match=FULL):
        jaxenv.make("craftax:Craftax-Symbolic-v2")
