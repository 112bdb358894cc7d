import tomllib
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

import jaxenv
from jaxenv import EnvSpec, specs
from jaxenv.learn import PPO, preset, train
from tests.learn.toys import untrained

SMALL = PPO(
    steps=20_000, lanes=32, rollout_steps=8, minibatches=2, hidden=(16,), learning_rate=0.02
)


class TwoSteps(jaxenv.Env):
    """Shows 0 and pays nothing, and then shows 1 and pays `pay` for as long as it is let."""

    pay: float = 1.0
    terminates: bool = True
    max_steps: int | None = jaxenv.static(2)

    @property
    def spec(self):
        return EnvSpec(specs.Discrete(2), specs.Discrete(2))

    def initial(self, key):
        return jnp.int32(0)

    def transition(self, key, state, action):
        return jnp.int32(1), jnp.where(state == 1, self.pay, 0), (state == 1) & self.terminates

    def observe(self, state):
        return state


class Signals(jaxenv.Env):
    """Two followers earn by copying a lamp and pushing to 4; a rebel, by the opposite of both.

    Choice 2 would pay best, but is masked.
    """

    max_steps: int | None = jaxenv.static(1)

    @property
    def spec(self):
        action = {"choice": specs.Discrete(3, 3), "push": specs.Box(2, 4, 3)}
        lamp = specs.Box(0, 255, (3, 5, 5, 1), np.uint8)
        return EnvSpec({"lamp": lamp}, action, agents=3, teams={"followers": 2, "rebel": 1})

    def initial(self, key):
        return jax.random.bernoulli(key, shape=(3,)).astype(jnp.int32)

    def transition(self, key, state, action):
        score = jnp.where(action["choice"] == state, 1, 0) + (action["push"] - 2) / 2
        reward = jnp.where(jnp.arange(3) < 2, score, 2 - score)
        return state, reward + jnp.where(action["choice"] == 2, 100, 0), False

    def observe(self, state):
        return {"lamp": jnp.broadcast_to(255 * state[:, None, None, None], (3, 5, 5, 1))}

    def action_mask(self, state):
        return {"choice": jnp.array([[True, True, False]] * 3), "push": None}


@jax.jit(static_argnames="episodes")
def mean_return(env, agent, episodes=256):
    return jaxenv.evaluate(jax.random.key(1), env, agent, episodes).mean


def test_values_meet_their_target_the_discount_and_the_bootstrap(key):
    @jax.jit
    @jax.vmap
    def learnt(pay, terminates, gamma):
        settings = SMALL.replace(gamma=gamma, normalise_rewards=False)
        agent, metrics = train(key, TwoSteps(pay, terminates), settings)
        return agent.state.model(jnp.arange(2))[1], metrics

    pay, terminates, gamma = (
        np.array([1, -2, 1.0]),
        np.array([1, 1, 0], bool),
        np.array([0.5, 0.9, 0.75]),
    )
    values, metrics = jax.device_get(learnt(pay, terminates, gamma))
    # Cut short, the second state is worth 1 / (1 - gamma). From the next start it would be 2.29.
    np.testing.assert_allclose(values, [[0.5, 1], [-1.8, -2], [3, 4]], atol=0.03)
    assert metrics["mean_return"][:, -1].tolist() == pay.tolist()
    assert (metrics["mean_length"] == 2).all()
    assert (metrics["episodes"] == 32 * 4).all()


@pytest.mark.exhaustive
def test_each_team_learns_its_own_hybrid_action_from_pictures_and_none_breaks_the_mask(key):
    settings = SMALL.replace(steps=8000, learning_rate=0.005, greedy=True)
    agent, metrics = train(key, Signals(), settings)
    assert list(agent.state.models) == ["followers", "rebel"]
    for team in agent.state.models:
        # One masked choice among an update's 256 episodes would add 0.2 at the least.
        assert 0.9 < metrics[f"mean_return_{team}"][0] < 1.15
        assert 1.8 < metrics[f"mean_return_{team}"][-1] <= metrics[f"mean_return_{team}"].max() <= 2
    assert (mean_return(Signals(), agent, episodes=1) > 1.9).all()


@pytest.mark.parametrize(("memory_size", "low", "high"), [(16, 0.99, 1), (0, -0.2, 0.2)])
@pytest.mark.slow
def test_memory_chain_needs_memory(key, memory_size, low, high):
    env = jaxenv.make("bsuite/MemoryChain-v0")
    agent, _ = train(key, env, preset("bsuite/MemoryChain-v0", memory_size=memory_size))
    assert low <= mean_return(env, agent) <= high


@pytest.mark.slow
def test_devices_pool_their_lanes_and_end_with_equal_parameters(key):
    env, mesh = jaxenv.make("CartPole-v1"), jax.make_mesh((2,), ("lanes",))
    agent, metrics = train(key, env, preset("CartPole-v1", steps=50_000), mesh=mesh)
    for leaf in jax.tree.leaves(agent):
        np.testing.assert_array_equal(*(shard.data for shard in leaf.addressable_shards))
    assert (agent.state.model.normalise.statistics.count == 13 * 32 * 128).all()
    steps_in_ended_episodes = int(metrics["episodes"][0]) * metrics["mean_length"][0]
    assert 32 * 100 < steps_in_ended_episodes <= 32 * 128
    assert metrics["mean_return"][-1] > 120


class Lottery(jaxenv.Env):
    """Both agents earn a hidden number, which only the global state shows."""

    @property
    def spec(self):
        pair = specs.Discrete(2, 2)
        return EnvSpec(pair, pair, agents=2, global_state=specs.Box(0, 1))

    def initial(self, key):
        return jax.random.uniform(key)

    def transition(self, key, state, action):
        return state, jnp.full(2, state), True

    def observe(self, state):
        return jnp.arange(2)

    def global_state(self, state):
        return state


@pytest.mark.exhaustive
def test_only_a_central_critic_knows_the_global_state(key):
    settings = SMALL.replace(steps=10_000, normalise_rewards=False, learning_rate=0.005)
    central, local = (
        train(key, Lottery(), settings.replace(central_critic=each)) for each in (True, False)
    )
    assert central[1]["value_loss"][-1] < 1e-3
    assert float(local[1]["value_loss"][-1]) == pytest.approx(0.5 / 12, rel=0.2)
    assert jax.tree.structure(central[0].state) == jax.tree.structure(local[0].state)
    assert central[0].state.model(jnp.arange(2))[1] == pytest.approx([0.5] * 2, abs=0.08)


class Stones(jaxenv.Env):
    """Take one of up to 8 stones, or two, and the last wins. The mover is not told its seat."""

    @property
    def spec(self):
        return EnvSpec(specs.Discrete(9), specs.Discrete(2), players=2)

    def initial(self, key):
        return jax.random.randint(key, (), 1, 9), jnp.int32(0)

    def transition(self, key, state, action):
        stones, mover = jnp.maximum(state[0] - action - 1, 0), state[1]
        pay = jnp.where(jnp.arange(2) == mover, 1, -1)
        return (stones, 1 - mover), jnp.where(stones == 0, pay, 0), stones == 0

    def observe(self, state):
        return state[0]

    def player(self, state):
        return state[1]


@pytest.mark.slow
def test_self_play_finds_perfect_play_and_both_players_values(key):
    settings = SMALL.replace(steps=40_000, normalise_rewards=False, gamma=1, greedy=True)
    agent, metrics = train(key, Stones(), settings)
    assert [int(agent.act(key, stones, player=1)) for stones in (2, 4, 5, 7, 8)] == [1, 0, 1, 0, 1]
    values = agent.state.model(jnp.array([5, 6]))[1]
    np.testing.assert_allclose(values, [[1, -1], [-1, 1]], atol=0.1)
    assert float(metrics["mean_return_player_0"][-1]) == pytest.approx(0.5, abs=0.3)


def test_a_player_remembers_only_its_own_turns(key):
    agent = untrained(PPO(memory_size=3), Stones().spec)
    _, memory = agent.act(key, 5, memory=agent.memory, player=1)
    assert (memory != 0).any(axis=1).tolist() == [False, True]
    _, later = agent.act(key, 5, memory=memory, player=0)
    np.testing.assert_array_equal(later, [memory[1]] * 2)


def test_every_built_in_task_has_a_preset():
    text = resources.files("jaxenv.learn.algorithms").joinpath("presets/ppo.toml").read_text()
    named = {id for entry in tomllib.loads(text)["preset"] for id in entry["ids"]}
    built_in = [
        id for id in jaxenv.registered() if type(jaxenv.make(id)).__module__.startswith("jaxenv.")
    ]
    assert sorted(named) == built_in
    assert all(repr(preset(id)) != repr(PPO()) for id in named)
    assert repr(preset("Unknown-v0", lanes=8)) == repr(PPO(lanes=8))


def test_what_is_not_an_env_or_settings_is_named(key):
    for arguments, message in [
        ((jaxenv.Batch(TwoSteps(), 4),), r"own Batch: pass batch.env and PPO\(lanes=4\)"),
        (("CartPole-v1",), "needs an Env"),
        ((TwoSteps(), {"lanes": 4}), "instance of a learn.Algorithm"),
    ]:
        with pytest.raises(TypeError, match=message):
            train(key, *arguments)


def test_a_rollout_past_any_memory_is_refused(key):
    with pytest.raises(ValueError, match="too large for a device's memory"):
        train(key, TwoSteps(), PPO(lanes=2**21, rollout_steps=2**10, hidden=()))


TINY = PPO(steps=4, lanes=2, rollout_steps=1, epochs=1, minibatches=1, hidden=())


@pytest.mark.exhaustive
def test_checkify_finds_nothing_in_sound_training(key):
    checked = checkify.checkify(lambda: train(key, TwoSteps(pay=0), TINY), checkify.all_checks)
    assert jax.jit(checked)()[0].get() is None


@pytest.mark.slow
def test_every_kind_of_leaf_trains_under_strict_promotion_with_x64(key):
    leaves = {
        "half": specs.Box(-1, 1, 2, np.float16),
        "double": specs.Box(-1, 1, (), np.float64),
        "whole": specs.Box(-3, 3, (), np.int8),
        "flag": specs.Box(0, 1, (), bool),
        "choices": specs.MultiDiscrete((2, 3)),
    }

    class Mixed(TwoSteps):
        spec = property(lambda self: EnvSpec(leaves, leaves, specs.Box(0, 5, (), np.int32)))

        def transition(self, key, state, action):
            return state, 1, False

        def observe(self, state):
            return specs.zeros(leaves)

    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        agent, _ = jax.eval_shape(train, key, Mixed(), TINY.replace(gamma=0.9))
    assert {leaf.dtype.name for leaf in jax.tree.leaves(agent.state.model)} == {"float32"}
