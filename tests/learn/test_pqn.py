"""PQN with memory and with teams."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import EnvSpec, learn, specs
from tests.toys import Siege, assert_trees_equal

pytestmark = pytest.mark.slow

EXPLORING = learn.PQN(
    steps=60_000,
    lanes=16,
    rollout_steps=8,
    epochs=1,
    minibatches=2,
    learning_rate=0.01,
    gamma=1,
    q_lambda=0,
    last_epsilon=1,
    hidden=(16,),
)


class TwoStepGame(jaxenv.Env):
    """Rashid et al.'s game. Agent 0 picks a sure 7, or a matrix whose 8 needs both agents."""

    @property
    def spec(self):
        stage = specs.Discrete(3)
        return EnvSpec(specs.Discrete(3, 2), specs.Discrete(2, 2), agents=2, global_state=stage)

    def initial(self, key):
        return jnp.int32(0)

    def transition(self, key, state, action):
        pay = jnp.float32([0, 7, jnp.float32([[0, 1], [1, 8]])[action[0], action[1]]])[state]
        return jnp.where(state == 0, 1 + action[0], state), jnp.full(2, pay / 2), state > 0

    def observe(self, state):
        return jnp.full(2, state)

    def global_state(self, state):
        return state


@pytest.mark.parametrize(
    ("mixer", "matrix", "score"),
    [("vdn", [[-1.5, 2.5], [2.5, 6.5]], 7), ("qmix", [[0, 1], [1, 8]], 8)],
)
def test_each_mixer_learns_the_values_in_qmixs_paper(key, mixer, matrix, score):
    env, algorithm = TwoStepGame(), EXPLORING.replace(mixer=mixer)
    agent, _ = learn.train(key, env, algorithm)
    values = agent.state.q(jnp.full(2, 2))
    pairs = jnp.stack(jnp.meshgrid(*values, indexing="ij"), axis=-1)
    mixed = agent.state.q(pairs, jnp.full((2, 2), 2), method="mix")
    np.testing.assert_allclose(mixed[..., 0], matrix, atol=0.25)
    assert jaxenv.evaluate(key, env, agent, 1).returns.sum() == score


class Rivals(jaxenv.Env):
    """A pair earns 1 for each action 0 of any agent, and the third agent for each action 1."""

    @property
    def spec(self):
        seen, action = specs.Discrete(1, 3), specs.Discrete(2, 3)
        return EnvSpec(seen, action, agents=3, teams={"pair": 2, "alone": 1})

    def initial(self, key):
        return ()

    def transition(self, key, state, action):
        ones = action.sum()
        return state, jnp.float32([3 - ones, 3 - ones, ones]), True

    def observe(self, state):
        return jnp.zeros(3, int)


@pytest.mark.exhaustive
def test_each_team_serves_itself_though_all_see_the_same(key):
    agent, _ = learn.train(key, Rivals(), EXPLORING)
    assert agent.act(key, [0, 0, 0]).tolist() == [0, 0, 1]


@pytest.mark.exhaustive
def test_what_the_inactive_see_changes_nothing(key):
    class Haunted(Siege):
        def transition(self, key, state, action):
            after, reward, ends = super().transition(key, state, action)
            return after, jnp.where(self.alive(state), reward, 0), ends

    algorithm = EXPLORING.replace(steps=10_000, mixer="qmix", memory_size=4)
    clean, haunted = (learn.train(key, Haunted(remains=x), algorithm)[0] for x in (0.0, np.inf))
    assert_trees_equal(clean.state, haunted.state)
    assert jaxenv.evaluate(key, Siege(), clean, 1).returns.tolist() == [[2, 6, 10]]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("algorithm", "core"), [("pqn", "gru"), ("pqn", "mingru"), ("ppo", "mingru")]
)
def test_each_core_carries_a_cue_to_the_end_of_a_chain(key, algorithm, core):
    id = "bsuite/MemoryChain-v0"
    agent, _ = learn.train(key, jaxenv.make(id), learn.preset(id, algorithm, core=core))
    assert jaxenv.evaluate(key, jaxenv.make(id), agent, 64).mean == 1
