"""These run with gymnax 1 and, by `make test-rejax`, with the last version before it."""

import copy
from importlib.metadata import version
from types import SimpleNamespace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization

import jaxenv
from jaxenv import specs, wrappers
from jaxenv.interop.peers import default_settings
from tests.interop.toys import Trio

with default_settings():
    gymnax = pytest.importorskip("gymnax")
    purerl = pytest.importorskip("gymnax.wrappers.purerl")
adapter = jaxenv.interop.gymnax
infos = adapter.infos
IS_LEGACY = version("gymnax").startswith("0.")


class Tally(jaxenv.Env):
    """Shows its start and its count, and pays `wage` a step. 1 ends it, and 2 is for odd counts."""

    wage: float = 1.0
    max_steps: int | None = jaxenv.static(3)

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(0, 99, (1, 2)), specs.Discrete(3))

    def initial(self, key):
        return jnp.array([[jax.random.uniform(key), 0.0]])

    def transition(self, key, state, action):
        return state.at[0, 1].add(1), self.wage, action == 1

    def observe(self, state):
        return state

    def action_mask(self, state):
        return jnp.array([True, True, state[0, 1] % 2 == 1])

    def info(self, state):
        return {"count": state[0, 1]}


def played(env, params, actions):
    """Return all but the state of each step, as a learner in PureJaxRL's style gets them."""

    def step(state, inputs):
        seen, state, *rest = jax.vmap(env.step, (0, 0, 0, None))(
            inputs[0], state, inputs[1], params
        )
        return state, (seen, *rest)

    def play(keys, actions):
        state = jax.vmap(env.reset, (0, None))(keys[0], params)[1]
        return jax.lax.scan(step, state, (keys[1:], actions))[1]

    actions = np.array(actions).swapaxes(0, 1)
    keys = jax.random.split(jax.random.key(0), (len(actions) + 1, actions.shape[1]))
    return jax.tree.map(
        lambda x: np.swapaxes(x, 0, 1), jax.device_get(jax.jit(play)(keys, actions))
    )


def test_steps_as_gymnaxs_own_cartpole_does(key, as_they_run):
    env, params = adapter.to_gymnax(jaxenv.make("CartPole-v1"))
    peer, its_params = gymnax.make("CartPole-v1")
    assert isinstance(env, gymnax.environments.environment.Environment)
    assert (env.num_actions, params.max_steps_in_episode, params.gravity) == (
        2,
        500,
        np.float32(9.8),
    )
    params, its_params = (
        p.replace(gravity=3.0, max_steps_in_episode=11) for p in (params, its_params)
    )
    actions = [[0, 1] * 15, [1] * 30]
    (*ours, info), (*theirs, its_info) = (
        played(env, params, actions),
        played(peer, its_params, actions),
    )
    assert info["terminated"].any()
    assert (info["truncated"] & ~info["terminated"]).any()
    chex.assert_trees_all_close(ours, theirs, atol=1e-5)
    if not IS_LEGACY:  # Before, its discount was 0 at a timeout too.
        chex.assert_trees_all_close({name: info[name] for name in its_info}, its_info, atol=1e-5)


@pytest.mark.parametrize("legacy_step", [True, False])
def test_endings(legacy_step):
    env, params = adapter.to_gymnax(Tally(), legacy_step=legacy_step, full_info=True)
    seen, reward, *flags, info = played(env, params, [[0, 0, 0, 1, 0, 0, 1], [0] * 7])
    terminated, truncated = np.array([[0, 0, 0, 1, 0, 0, 1], [0, 0, 1, 0, 0, 0, 1]], bool)
    expected = [terminated | truncated] if legacy_step else [terminated, truncated]
    np.testing.assert_array_equal([flag[0] for flag in flags], expected)
    np.testing.assert_array_equal(
        [info["terminated"][0], info["truncated"][0]], [terminated, truncated]
    )
    np.testing.assert_array_equal(info["discount"][0], ~terminated)
    assert seen[..., 0, 1].tolist() == [[1, 2, 0, 0, 1, 2, 0], [1, 2, 0, 1, 2, 0, 1]]
    assert info["final_observation"][0, :, 0, 1].tolist() == [1, 2, 3, 1, 1, 2, 3]
    np.testing.assert_array_equal(info["count"], info["final_observation"][..., 0, 1])
    np.testing.assert_array_equal(info["action_mask"][..., 2], seen[..., 0, 1] % 2)
    np.testing.assert_array_equal(info["final_action_mask"][..., 2], info["count"] % 2)
    assert len(np.unique(seen[..., 0, 0])) == 7  # Every episode has its own start.
    assert (reward == 1).all()


@pytest.mark.parametrize("legacy_step", [True, False])
def test_step_env_never_restarts(legacy_step, key):
    env, params = adapter.to_gymnax(Tally(max_steps=1), legacy_step=legacy_step)
    seen, state = env.reset_env(key, params)
    np.testing.assert_array_equal(seen, Tally().reset(key)[1].observation)
    assert env.action_mask(state).tolist() == [True, True, False]
    seen, state, _, done, _ = env.step_env(key, state, 0, params)
    assert (seen[0, 1], env.get_obs(state)[0, 1], state.time) == (1, 1, 1)
    assert done == env.is_terminal(state, params) == legacy_step
    assert (env.is_truncated(state), env.is_terminated(state), env.discount(state)) == (
        True,
        False,
        1,
    )


def test_with_five_values_the_info_is_numbers_that_a_learner_can_average():
    class Scored(Tally, jaxenv.Measured):
        def info(self, state):
            return {"count": state[0, 1], "passed": state[0, 1] > jnp.arange(3.0)}

        def measures(self, info):
            return {"passed/two": 100 * info["passed"][:, 2].astype(float).mean()}

    env, params = adapter.to_gymnax(Scored(), legacy_step=True)
    *_, done, info = played(env, params, [[0, 0, 0, 1], [0, 1, 0, 0]])
    means = {name: (entry * done).sum() / done.sum() for name, entry in info.items()}
    thirds = {"count": 6, "passed/two": 100, "terminated": 2, "truncated": 1, "discount": 1}
    assert means == pytest.approx({name: total / 3 for name, total in thirds.items()})


def test_craftaxs_achievements_are_logged_as_craftax_logs_them(key, as_they_run):
    common = pytest.importorskip("craftax.craftax_classic.envs.common")
    task, earned = jaxenv.make("Craftax-Classic-Symbolic-v1"), jnp.arange(22) % 3 == 0
    blank = jax.eval_shape(task.reset, key)[1]
    for done in jnp.array([True, False]):
        timestep = blank.replace(info={"achievements": earned}, terminated=done, truncated=done)
        ours = infos.numbers(task, timestep)
        for name, theirs in common.compute_score(
            SimpleNamespace(achievements=earned), done
        ).items():
            assert ours[name.lower()] == pytest.approx(float(theirs), rel=1e-5)


def test_params_may_be_static_and_states_selected_as_in_craftaxs_baselines(key):
    env, params = adapter.to_gymnax(jaxenv.make("CartPole-v1"), legacy_step=True)

    def restarted_by_hand(key, params):
        first = env.reset(key, params)[1]
        _, after, _, done, _ = env.step(key, first, 0, params)
        return jax.tree.map(lambda a, b: jax.lax.select(done, a, b), first, after).time

    assert jax.jit(restarted_by_hand, static_argnums=1)(key, params) == 1


def test_flax_saves_states_and_params(key):
    env, params = adapter.to_gymnax(jaxenv.make("CartPole-v1"))
    saved = env.reset(key)[1], params.replace(gravity=1.5)
    blank = env.reset(jax.random.key(1))[1], params
    restored = serialization.from_bytes(blank, serialization.to_bytes(saved))
    chex.assert_trees_all_equal(restored, saved)


@pytest.mark.parametrize(
    "env_id",
    [
        *(id for id in jaxenv.registered() if id.startswith("bsuite")),
        pytest.param("MinAtar/Freeway-v1", marks=pytest.mark.exhaustive),
    ],
)
def test_a_task_that_ends_itself_gives_the_length_of_its_episodes(env_id):
    env, params = adapter.to_gymnax(jaxenv.make(env_id), legacy_step=True)
    *_, info = played(env, params, [[0] * params.max_steps_in_episode])
    assert np.flatnonzero(info["terminated"]).tolist() == [params.max_steps_in_episode - 1]
    assert not info["truncated"].any()


def test_no_limit_bounds_no_loop_and_is_refused_as_a_length():
    _, params = adapter.to_gymnax(jaxenv.make("MinAtar/Breakout-v1"))
    limit = params.max_steps_in_episode
    is_running = jax.jit(lambda time, limit: (time < limit) & ~jnp.array(time >= limit))
    assert is_running(2**31 - 1, limit)
    with pytest.raises(ValueError, match="max_steps"):
        jax.lax.scan(lambda carry, _: (carry, carry), 0, None, limit)
    assert params.replace(max_steps_in_episode=limit).max_steps is None
    trials = wrappers.Trials(jaxenv.make("bsuite/Catch-v0"), 3)
    assert adapter.to_gymnax(trials)[1].max_steps_in_episode > 9


def test_gymnaxs_wrappers_fit(as_they_run):
    env, params = adapter.to_gymnax(Tally(wage=2))
    env = purerl.LogWrapper(purerl.FlattenObservationWrapper(env))
    seen, *_, info = played(env, params, [[0, 0, 0, 1]])
    assert seen.shape == (1, 4, *env.observation_space(params).shape) == (1, 4, 2)
    assert info["returned_episode_returns"].tolist() == [[0, 0, 6, 2]]


@pytest.mark.skipif(IS_LEGACY, reason="it takes only gymnax's own ids")
def test_gymnaxs_rollouts_take_one_whole_episode(key, as_they_run):
    from gymnax.experimental import RolloutWrapper

    env, _ = adapter.to_gymnax(jaxenv.make("Pendulum-v1"))
    rollouts = RolloutWrapper(env=env, env_params={"max_steps_in_episode": 4})
    *_, done, _ = rollouts.batch_rollout(jax.random.split(key, 2), None)
    assert done.tolist() == [[False, False, False, True]] * 2


def test_params_reach_through_wrappers_and_can_be_mapped_and_differentiated(key):
    env, params = adapter.to_gymnax(wrappers.ActionRepeat(Tally(max_steps=2), 2))

    def earned(wage):
        changed = params.replace(wage=wage)
        return env.step(key, env.reset(key, changed)[1], 0, changed)[2]

    wages = jnp.array([1.0, 5.0])
    assert np.array(jax.jit(jax.vmap(jax.value_and_grad(earned)))(wages)).tolist() == [
        [2, 10],
        [2, 2],
    ]
    assert copy.deepcopy(params).replace(max_steps=7).max_steps_in_episode == 7
    assert adapter.from_gymnax(env, params.replace(wage=3)).env.wage == 3


def test_gradients_flow_through_restarts_in_mapped_lanes(key):
    env, _ = adapter.to_gymnax(jaxenv.make("Pendulum-v1", max_steps=2))

    def speed(torque, time):
        state = env.reset(key)[1].replace(time=time)
        return env.step(key, state, torque)[0][2]  # Rejax too drops the action's axis.

    slopes = jax.grad(lambda torques: jax.vmap(speed)(torques, jnp.arange(2)).sum())
    np.testing.assert_allclose(jax.jit(slopes)(jnp.zeros(2)), [0.15, 0], rtol=1e-6)


def test_lanes_can_be_spread_over_devices(key):
    env, _ = adapter.to_gymnax(Tally())
    mesh = jax.sharding.Mesh(jax.devices()[:2], "lanes")
    step = jax.vmap(lambda key, action: env.step(key, env.reset(key)[1], action)[0][0, 1])
    spread = jax.shard_map(step, mesh=mesh, in_specs=jax.P("lanes"), out_specs=jax.P("lanes"))
    assert jax.jit(spread)(jax.random.split(key, 4), jnp.array([0, 1, 0, 0])).tolist() == [
        1,
        0,
        1,
        1,
    ]


class Poisson(Tally):
    def transition(self, key, state, action):
        return state, jax.random.poisson(key, 50.0), True


class KeepsItsKey(Tally):
    def initial(self, key):
        return key

    def transition(self, key, state, action):
        return key, 1, True

    def observe(self, state):
        return jax.random.uniform(state, (1, 2))

    action_mask, info = jaxenv.Env.action_mask, jaxenv.Env.info


@pytest.mark.parametrize("task", [Poisson(), KeepsItsKey()])
def test_a_task_that_needs_jaxs_own_keys_gets_them(task):
    env, _ = adapter.to_gymnax(task)
    key = jax.random.PRNGKey(0)
    _, state, reward, *_ = env.step(key, env.reset(key)[1], 0)
    assert reward > 0
    assert state.inner.dtype == task.reset(key)[0].inner.dtype


def test_trees_of_actions_and_rewards(key):
    class Parts(Tally):
        @property
        def spec(self):
            action = {"stop": specs.Discrete(2), "push": specs.Box([0, 1], 2)}
            reward = {"wage": specs.Box(0, 9), "tips": specs.Box(0, 9, (2,), np.int32)}
            return jaxenv.EnvSpec(specs.Discrete(4, (2,)), action, reward)

        def transition(self, key, state, action):
            return state, {"wage": 1.5, "tips": jnp.array([2, 3])}, False

        def observe(self, state):
            return jnp.array([3, 0])

        action_mask = jaxenv.Env.action_mask

    env, params = adapter.to_gymnax(Parts(), full_info=True)
    with default_settings():
        action = env.action_space(params).sample(key)
    seen, _, reward, *_, info = env.step(key, env.reset(key)[1], action)
    assert (reward, info["rewards"]["wage"]) == (6.5, 1.5)
    assert env.observation_space(params).contains(seen)
    numbers = adapter.to_gymnax(Parts(), full_info=False)[0].step(key, env.reset(key)[1], action)[
        -1
    ]
    assert numbers["rewards/wage"] == 1.5
    assert env.action_space().spaces["push"].low.tolist() == [0, 1]


def test_bad_input(key):
    class Turns(Tally):
        spec = jaxenv.EnvSpec(specs.Discrete(2), specs.Discrete(2), players=2)

    for task, complaint in [
        (Turns(), "take turns, which gymnax cannot express"),
        (Trio(), "Trio has 3 agents.*use to_jaxmarl"),
        (jaxenv.make("Courier-v0"), "no space for MultiDiscrete"),
    ]:
        with pytest.raises(specs.SpecError, match=complaint):
            adapter.to_gymnax(task)
    with pytest.raises(TypeError, match=r"one Env.*got a Batch"):
        adapter.to_gymnax(jaxenv.Batch(Tally(), 2))

    env, params = adapter.to_gymnax(Tally())
    state = env.reset(key)[1]
    for action, complaint in (3, "expected 0 to 2"), (0.5, "got floats"), ([0, 0], "shape"):
        with pytest.raises(specs.SpecError, match=complaint):
            env.step(key, state, action)
    with pytest.raises(TypeError, match="expected the params from to_gymnax"):
        env.reset(key, gymnax.make("CartPole-v1")[1])
    with pytest.raises(TypeError, match="expected the state from reset"):
        env.step(key, state.inner, 0)
    with pytest.raises(TypeError, match="did you mean 'wage'"):
        params.replace(wag=1)
    with pytest.raises(AttributeError, match="did you mean 'wage'"):
        _ = params.wag
    with pytest.raises(TypeError, match="max_steps is static"):
        jax.vmap(lambda limit: params.replace(max_steps_in_episode=limit))(jnp.arange(1, 3))
