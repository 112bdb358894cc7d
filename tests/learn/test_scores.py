"""The presets of PQN and SAC reach their scores, and both heed the end of an episode."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import learn, specs
from tests.learn.test_ppo import TwoSteps, mean_return


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("id", "name", "least"), [("CartPole-v1", "pqn", 475), ("Pendulum-v1", "sac", -170)]
)
def test_presets(key, id, name, least):
    env = jaxenv.make(id)
    assert mean_return(env, learn.train(key, env, learn.preset(id, name))[0]) >= least


class Steered(TwoSteps):
    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Discrete(2), {"push": specs.Box(2, 4)})


@pytest.mark.slow
def test_sacs_critics_bootstrap_after_a_time_limit_and_not_after_the_end(key):
    sizes = {"steps": 4000, "lanes": 4, "gradient_steps": 1, "batch_size": 32, "capacity": 256}
    rates = {"learning_rate": 0.02, "target_rate": 0.1, "gamma": 0.5, "target_entropy": -9}
    algorithm = learn.SAC(**sizes, **rates, random_steps=0, hidden=(8,))

    @jax.jit
    @jax.vmap
    def values(terminates):
        env = Steered(terminates=terminates)
        start = learn.init_training(key, env, algorithm)
        end, *_ = learn.continue_training(start, env, algorithm, 1000)
        return end.learner.weights.critics[0](jnp.arange(2), jnp.zeros((2, 1)))[:, 0]

    np.testing.assert_allclose(values(np.array([True, False])), [[0.5, 1], [1, 2]], atol=0.1)


class Windfall(jaxenv.Env):
    """It pays a hidden number, which only the global state shows, and less for a push from 0.5."""

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Discrete(1), specs.Box(-1, 1), global_state=specs.Box(0, 9))

    def initial(self, key):
        return 9 * jax.random.uniform(key)

    def transition(self, key, state, action):
        return state, state - (action - 0.5) ** 2, True

    def observe(self, state):
        return 0

    def global_state(self, state):
        return state


@pytest.mark.exhaustive
def test_sacs_central_critic_knows_the_global_state_and_its_agent_needs_none(key):
    sizes = {"steps": 6000, "lanes": 4, "gradient_steps": 1, "batch_size": 32, "capacity": 1024}
    rates = {"learning_rate": 0.02, "learning_rate_decay": 1, "first_temperature": 0.1}
    options = {"critics": 1, "layer_norm": True, "normalise_observations": True}
    local = learn.SAC(**sizes, **rates, **options, random_steps=0, hidden=(16,), reward_scale=2)
    agent, metrics = learn.train(key, Windfall(), local.replace(central_critic=True))
    assert metrics["critic_loss"][-100:].mean() < 0.05
    assert agent.act(key, 0) == pytest.approx(0.5, abs=0.1)
    variance = (2 * 9) ** 2 / 12
    loss = learn.train(key, Windfall(), local)[1]["critic_loss"][-100:].mean()
    assert float(loss) == pytest.approx(variance / 2, rel=0.15)
