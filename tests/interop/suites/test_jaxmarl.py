import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.interop.peers import default_settings

with default_settings():
    jaxmarl = pytest.importorskip("jaxmarl")
    baselines = pytest.importorskip("jaxmarl.wrappers.baselines")
adapter = jaxenv.interop.jaxmarl
SKIRMISH = {"num_allies": 2, "num_enemies": 2, "map_width": 12, "map_height": 12}


def exhaustive(*cases):
    return [pytest.param(*case, marks=pytest.mark.exhaustive) for case in cases]


def played_beside_the_peer(env, steps, lanes=4):
    """Return our timesteps, and the peer's results for the same keys and legal random actions."""
    peer = env.peer
    spaces = [peer.action_space(name) for name in peer.agents]

    def step(carry, key):
        state, its_state, mask = carry
        action = specs.sample(jax.random.fold_in(key, 1), env.spec.action, mask)
        state, timestep = env.step(key, state, action)
        with default_settings():
            own = [
                row[: s.shape[0]] if s.shape else row for row, s in zip(action, spaces, strict=True)
            ]
            actions = dict(zip(peer.agents, own, strict=True))
            seen, after, *rest = peer.step_env(key, its_state, actions)
            after = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), after, its_state)
        return (state, after, timestep.action_mask), (timestep, (seen, after, *rest))

    def play(key):
        state, first = env.reset(key)
        with default_settings():
            its_state = jax.tree.map(jnp.asarray, peer.reset(key)[1])
        return jax.lax.scan(
            step, (state, its_state, first.action_mask), jax.random.split(key, steps)
        )[1]

    results = jax.device_get(jax.jit(jax.vmap(play))(jax.random.split(jax.random.key(0), lanes)))
    ended = results[1][3]["__all__"]
    assert ended.any(axis=1).all()
    return jax.tree.map(lambda x: x[ended.cumsum(axis=1) - ended == 0], results)


def assert_alike(env, ours, theirs):
    seen, _, reward, done, info = theirs
    for row, name in enumerate(env.peer.agents):
        own, padding = np.split(ours.observation[:, row], [seen[name].shape[1]], axis=1)
        np.testing.assert_allclose(own, seen[name], atol=1e-4)
        np.testing.assert_allclose(ours.reward[:, row], reward[name], atol=1e-4)
        assert not padding.any()
    np.testing.assert_array_equal(ours.done, done["__all__"])
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-4), ours.info, info)


@pytest.mark.parametrize(
    ("id", "params", "length"),
    [
        ("MPE_simple_speaker_listener_v4", {}, 26),
        *exhaustive(
            ("MPE_simple_spread_v3", {"max_steps": 40}, 40),
            ("MPE_simple_tag_v3", {"action_type": "Continuous"}, 26),
            ("MPE_simple_world_comm_v3", {}, 26),
            ("MPE_simple_facmac_3a_v1", {}, 26),
            ("overcooked", {"max_steps": 50}, 50),
            ("overcooked_v2", {"max_steps": 50}, 50),
            ("coin_game", {"num_outer_steps": 2}, 20),
            ("halfcheetah_6x1", {"max_steps": 3}, 3),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:MABrax", "ignore:Brax System")
def test_tasks_that_only_time_ends(id, params, length):
    env = jaxenv.make(f"jaxmarl:{id}", **params)
    ours, theirs = played_beside_the_peer(env, length)
    assert_alike(env, ours, theirs)
    assert (env.max_steps, len(ours.done), ours.truncated.sum()) == (length, 4 * length, 4)
    assert not ours.terminated.any()
    assert not env.spec.mortal


@pytest.mark.parametrize(
    ("id", "params"),
    [
        ("switch_riddle", {}),
        *exhaustive(("jaxnav", {"max_steps": 30, "evaporating": True})),
    ],
)
def test_tasks_with_both_endings(id, params):
    env = jaxenv.make(f"jaxmarl:{id}", **params)
    ours, theirs = played_beside_the_peer(env, env.max_steps, lanes=64)
    assert_alike(env, ours, theirs)
    assert ours.terminated.any()
    assert (ours.truncated & ~ours.terminated).any()
    if id == "switch_riddle":  # Only a guess ends it, and a guess wins or loses.
        np.testing.assert_array_equal(ours.terminated, ours.reward[:, 0] != 0)
    else:
        np.testing.assert_array_equal(ours.terminated, ~ours.alive.any(axis=1))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("id", "params"), [("SMAX", SKIRMISH), ("HeuristicEnemySMAX", SKIRMISH | {"num_enemies": 1})]
)
def test_smax_has_deaths_masks_and_a_world_state(id, params):
    env = jaxenv.make(f"jaxmarl:{id}", max_steps=16, **params)
    ours, theirs = played_beside_the_peer(env, 16, lanes=32)
    assert_alike(env, ours, theirs)
    seen, state, _, done, _ = theirs
    with default_settings():
        allowed = jax.vmap(env.peer.get_avail_actions)(state)
    for row, name in enumerate(env.peer.agents):
        np.testing.assert_array_equal(ours.alive[:, row], ~done[name])
        np.testing.assert_array_equal(ours.action_mask[:, row], allowed[name])
    np.testing.assert_allclose(ours.global_state, seen["world_state"], atol=1e-4)
    standing = getattr(state, "state", state).unit_alive
    is_decided = ~standing[:, :2].any(axis=1) | ~standing[:, 2:].any(axis=1)
    np.testing.assert_array_equal(ours.terminated, is_decided)
    assert 0 < is_decided.sum() < ours.done.sum()
    assert not ours.alive[~ours.done].all()
    assert env.spec.teams[0] == ("ally", 2)


@pytest.mark.exhaustive
def test_hanabi_has_its_legal_moves():
    env = jaxenv.make("jaxmarl:hanabi")
    ours, theirs = played_beside_the_peer(env, 90)
    assert_alike(env, ours, theirs)
    with default_settings():
        allowed = jax.vmap(env.peer.get_legal_moves)(theirs[1])
    np.testing.assert_array_equal(ours.action_mask[:, 1], allowed["agent_1"])
    assert not ours.truncated.any()


def test_agents_that_differ_are_padded(key):
    env = jaxenv.make("jaxmarl:MPE_simple_speaker_listener_v4")
    assert (env.spec.observation.shape, env.spec.action) == ((2, 11), specs.Discrete(5, (2,)))
    assert env.spec.teams == (("speaker", 1), ("listener", 1))
    assert jax.jit(env.reset)(key)[1].action_mask.tolist() == [[1, 1, 1, 0, 0], [1] * 5]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("id", "params"),
    [
        *((id, {}) for id in jaxmarl.registered_envs if id.startswith(("MPE", "overcooked"))),
        *((id, {}) for id in ["switch_riddle", "hanabi", "coin_game", "jaxnav"]),
        *((id, SKIRMISH) for id in ["SMAX", "HeuristicEnemySMAX"]),
    ],
)
def test_passes_the_checker(id, params):
    assert jaxenv.check_env(jaxenv.make(f"jaxmarl:{id}", **params), lanes=4, steps=32) is None


class Candles(jaxmarl.environments.MultiAgentEnv):
    """Another package's env. An agent that chooses 1 goes out, and at `max_steps` they all do."""

    def __init__(self, second=None):
        super().__init__(2)
        two = jaxmarl.environments.spaces.Discrete(2)
        self.max_steps, self.action_spaces = 2, {"agent_0": two, "agent_1": second or two}

    def reset(self, key):
        return dict.fromkeys(self.agents, 0.0), {"step": 0, "out": jnp.zeros(2, bool)}

    def step_env(self, key, state, actions):
        chosen = jnp.array([actions[name] for name in self.agents])
        step = state["step"] + 1
        out = state["out"] | (chosen == 1) | (step >= self.max_steps)
        done = dict(zip(self.agents, out, strict=True)) | {"__all__": out.all()}
        return self.reset(key)[0], {"step": step, "out": out}, actions, done, {}

    def get_avail_actions(self, state):
        return {name: jnp.array([1, ~state["out"][row]]) for row, name in enumerate(self.agents)}

    def get_world_state(self, state):
        return state["out"]


def test_a_timeout_in_another_packages_env_kills_no_one(key):
    env = adapter.from_jaxmarl(Candles())
    step = jax.jit(env.step)
    state, first = step(key, env.reset(key)[0], np.array([1, 0]))
    assert (first.alive.tolist(), first.done) == ([False, True], False)
    assert (first.action_mask.tolist(), first.global_state.tolist()) == ([[1, 0], [1, 1]], [1, 0])
    for goes_out in False, True:
        last = step(key, state, np.array([0, goes_out]))[1]
        assert last.terminated == goes_out
        assert last.truncated == last.alive[1] == (not goes_out)


def test_bad_input():
    spread = "jaxmarl:MPE_simple_spread_v3"
    with pytest.raises(ValueError, match="did you mean 'MPE_simple_spread_v3'"):
        jaxenv.make("jaxmarl:MPE_simple_spread")
    with pytest.raises(TypeError, match="did you mean 'num_agents'"):
        jaxenv.make(spread, num_agent=4)
    with pytest.raises(ValueError, match="at most 26 steps"):
        jaxenv.make(spread).replace(max_steps=27)
    with pytest.raises(TypeError, match="without its wrappers"):
        adapter.from_jaxmarl(baselines.LogWrapper(Candles()))
    with pytest.raises(specs.SpecError, match="differ in kind"):
        adapter.from_jaxmarl(Candles(jaxmarl.environments.spaces.Box(0, 1, (2,))))


@pytest.mark.exhaustive
@pytest.mark.parametrize("id", ["storm", "storm_2p", "storm_np"])
def test_storm_is_refused_as_it_has_no_dicts_of_agents(id):
    with pytest.raises(specs.SpecError, match="in a dict with an entry for each"):
        jaxenv.make(f"jaxmarl:{id}")


@pytest.mark.exhaustive
def test_importing_it_prints_nothing_and_leaves_the_streams_alone():
    script = """
import io, sys
sys.stdout = notebook = io.StringIO()
import jaxenv.interop.jaxmarl
print(sys.stdout is notebook, len(notebook.getvalue()), file=sys.__stdout__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True 0\n"


@pytest.mark.exhaustive
def test_trains(trained):
    assert trained("jaxmarl:MPE_simple_v3 --steps 100k --lanes 16") > -15
