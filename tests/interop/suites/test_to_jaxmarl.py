import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings
from tests.interop.toys import Trio, Wages

with default_settings():
    jaxmarl = pytest.importorskip("jaxmarl")
    baselines = pytest.importorskip("jaxmarl.wrappers.baselines")
adapter = jaxenv.interop.jaxmarl
NAMES = ["red_0", "red_1", "blue_0"]


class Duel(Trio):
    """An agent that chooses 3 dies, and may then choose nothing. The critic sees the choices."""

    @property
    def spec(self):
        return super().spec.replace(mortal=True, global_state={"choices": specs.Box(0, 3, (3,))})

    def alive(self, state):
        return state != 3

    def global_state(self, state):
        return {"choices": state}

    def action_mask(self, state):
        return super().action_mask(state) & self.alive(state)[:, None]

    def info(self, state):
        return {"total": state.sum(), "own": state, "table": jnp.eye(2)}


def chosen(*choices):
    return dict(zip(NAMES, choices, strict=True))


def listed(tree):
    return jax.tree.map(lambda array: array.tolist(), tree)


def test_looks_like_jaxmarls_own_spread(key):
    env = adapter.to_jaxmarl(jaxenv.make("MPE/SimpleSpread-v0"))
    with default_settings():
        peer = jaxmarl.make("MPE_simple_spread_v3")
        actions = dict.fromkeys(peer.agents, 1)
        theirs = jax.eval_shape(lambda: peer.step(key, peer.reset(key)[1], actions))
    seen, _, *ours, _ = jax.eval_shape(lambda: env.step(key, env.reset(key)[1], actions))
    chex.assert_trees_all_equal_shapes_and_dtypes(
        [{name: seen[name] for name in env.agents}, *ours], [theirs[0], *theirs[2:4]]
    )
    assert isinstance(env, jaxmarl.environments.MultiAgentEnv)
    assert (env.agents, env.num_agents) == (peer.agents, peer.num_agents)
    assert vars(env.action_space("agent_2")) == vars(peer.action_space("agent_2"))
    assert vars(env.observation_space("agent_2")) == vars(peer.observation_space("agent_2"))
    assert listed(env.get_avail_actions(env.reset(key)[1])) == dict.fromkeys(env.agents, [True] * 5)


@pytest.mark.parametrize(("wrapper", "scale"), [("LogWrapper", 1), ("MPELogWrapper", 3)])
def test_jaxmarls_wrappers_step_spread(wrapper, scale, key, as_they_run):
    task = jaxenv.make("MPE/SimpleSpread-v0", max_steps=3)
    env = baselines.CTRolloutManager(getattr(baselines, wrapper)(adapter.to_jaxmarl(task)), 2)
    actions = {name: jnp.full(2, row) for row, name in enumerate(env.agents)}

    def step(state, key):
        seen, state, *rest = env.batch_step(key, state, actions)
        return state, (seen, *rest)

    def replay(key):
        state, _ = task.reset(key)
        return jax.lax.scan(lambda s, _: task.step(key, s, jnp.arange(3)), state, length=3)[1]

    def play():
        steps = jax.lax.scan(step, env.batch_reset(key)[1], jax.random.split(key, 6))[1]
        return steps, replay(jax.random.split(key)[1])

    (seen, reward, done, info), expected = jax.device_get(jax.jit(play)())
    np.testing.assert_allclose(seen["agent_1"][:2, 1, :18], expected.observation[:2, 1], atol=1e-6)
    np.testing.assert_allclose(reward["agent_2"][:3, 1], expected.reward[:, 2], rtol=1e-5)
    returns = info["returned_episode_returns"][2, 1]
    np.testing.assert_allclose(returns, scale * expected.reward.sum(0), rtol=1e-5)
    assert done["__all__"][:, 0].tolist() == [False, False, True] * 2
    assert len(np.unique(seen["__all__"][2::3, :, 2])) == 4  # Every episode has its own start.
    assert {array.shape for array in jax.tree.leaves(info)} == {(6, 2, 3)}  # As its IPPO needs.


def test_deaths_masks_and_the_world_state(key):
    env = adapter.to_jaxmarl(Duel())
    assert env.agent_classes == {"red": NAMES[:2], "blue": NAMES[2:]}
    assert [env.observation_space(name).high for name in NAMES] == [3, 4, 5]
    seen, state, reward, done, info = env.step(key, env.reset(key)[1], chosen(1, 3, 0))
    assert listed(seen) == chosen([1], [3], [0]) | {"world_state": [1, 3, 0]}
    chex.assert_trees_all_equal(
        (seen, seen["world_state"]), (env.get_obs(state), env.get_world_state(state))
    )
    assert listed(reward) == chosen(1, 3, 0)
    assert listed(done) == chosen(False, True, False) | {"__all__": False}
    assert listed(env.get_avail_actions(state)) == chosen([0, 1, 1, 1], [1] * 4, [1, 1, 0, 1])
    flags = {"terminated": [False] * 3, "truncated": [False] * 3}
    assert listed(info) == {"total": [4] * 3, "own": [1, 3, 0]} | flags


def test_endings(key):
    env = adapter.to_jaxmarl(Duel(), full_info=True)
    start = env.reset(key)[1]
    middle = env.step(key, start, chosen(1, 2, 0))[1]
    for state, choices, terminated in (start, (3, 3, 3), True), (middle, (2, 2, 1), False):
        seen, after, _, done, info = env.step(key, state, chosen(*choices))
        assert (seen["world_state"].tolist(), after.time) == ([0, 0, 0], 0)
        assert all(done.values())
        assert (info["terminated"][0], info["truncated"][0]) == (terminated, not terminated)
        final = env.step_env(key, state, chosen(*choices))[0]
        assert listed(info["final_observation"]) == listed(final)
        assert (*final["world_state"], *info["table"].shape) == (*choices, 2, 2)
    assert env.step(key, start, chosen(3, 3, 3), reset_state=middle)[0]["red_1"] == 2


def test_overcooked_gives_what_jaxmarls_own_gives_its_learners(key, as_they_run):
    task, peer = jaxenv.make("Overcooked-v0"), jaxmarl.make("overcooked")
    env, stay = adapter.to_jaxmarl(task), dict.fromkeys(peer.agents, 4)
    theirs = jax.eval_shape(lambda: peer.step(key, peer.reset(key)[1], stay))[-1]["shaped_reward"]
    for same in (
        adapter.to_jaxmarl(task, full_info=True),
        adapter.to_jaxmarl(adapter.from_jaxmarl(peer)),
    ):
        ours = jax.eval_shape(lambda e=same: e.step(key, e.reset(key)[1], stay))[-1]
        chex.assert_trees_all_equal_shapes_and_dtypes(ours["shaped_reward"], theirs)
    assert (env.action_space().n, env.observation_space().shape) == (6, (5, 4, 26))

    logged = baselines.LogWrapper(env)
    state = logged.reset(key)[1]
    for action in 2, 5, 3, 0, 5:  # The second cook takes an onion and pots it.
        _, state, _, _, info = logged.step(key, state, stay | {"agent_1": action})
    assert listed(info.pop("shaped_reward")) == {"agent_0": 0, "agent_1": 3}
    assert {array.shape for array in jax.tree.leaves(info)} == {(2,)}


def test_a_reward_in_parts_is_added_up(key):
    env = adapter.to_jaxmarl(Wages())
    assert listed(env.step(key, env.reset(key)[1], chosen(1, 2, 0))[2]) == chosen(11, 12, 10)
    assert adapter.from_jaxmarl(env) is env.task


def test_bad_input(key):
    class Objectives(Trio):
        spec = Trio().spec.replace(reward=specs.Box(0, 1, (3, 2)))

    class Turns(Trio):
        spec = jaxenv.EnvSpec(specs.Discrete(2), specs.Discrete(2), players=2)

    for task, complaint in [
        (Turns(), "take turns, which JaxMARL cannot express"),
        (jaxenv.make("CartPole-v1"), "use to_gymnax"),
        (Objectives(), "one reward for each agent"),
    ]:
        with pytest.raises(specs.SpecError, match=complaint):
            adapter.to_jaxmarl(task)
    env = adapter.to_jaxmarl(Trio())
    state = env.reset(key)[1]
    for actions, complaint in [
        ({"red_0": 1}, "an action for each of"),
        (chosen(1, 0.5, 0), r"actions\['red_1'\].*got floats"),
        (chosen(1, 4, 0), "expected 0 to 3"),
    ]:
        with pytest.raises(specs.SpecError, match=complaint):
            env.step(key, state, actions)
    with pytest.raises(TypeError, match="differ in observation, so name one"):
        env.observation_space()
    with pytest.raises(NotImplementedError, match="no global_state"):
        env.get_world_state(state)
