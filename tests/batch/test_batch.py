import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs
from tests.toys import Clock, Drift, Echo, assert_trees_close, assert_trees_equal


def steps(batch, key, actions, state=None):
    """Step from Python, and return the last state and the stacked timesteps."""
    state, timesteps = batch.reset(key)[0] if state is None else state, []
    for action in actions:
        state, timestep = batch.step(key, state, np.asarray(action))
        timesteps.append(timestep)
    return state, jax.tree.map(lambda *parts: np.stack(parts), *timesteps)


def test_a_limit_of_three(key):
    _, ts = steps(Batch(Clock(), 2), key, [[0, 0]] * 6)
    assert ts.truncated[:, 0].tolist() == [0, 0, 1, 0, 0, 1]
    assert not ts.terminated.any()
    assert ts.observation[:, 0, 1].tolist() == [1, 2, 0, 1, 2, 0]
    assert ts.final_observation[:, 0, 1].tolist() == [1, 2, 3, 1, 2, 3]
    assert ts.info["count"][:, 0].tolist() == [1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize("schedule", ["plain", "compact", "spare"])
def test_a_state_may_have_no_arrays(key, schedule):
    class Bandit(jaxenv.Env):
        @property
        def spec(self):
            return jaxenv.EnvSpec(jaxenv.specs.Discrete(1), jaxenv.specs.Discrete(2))

        def initial(self, key):
            return ()

        def transition(self, key, state, action):
            return state, action, True

        def observe(self, state):
            return 0

    batch = jaxenv.Batch(Bandit(), 4, schedule=schedule)
    _, played = jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 3)
    assert played.reward.tolist() == played.action.tolist()


def test_without_autoreset_a_lane_freezes(key):
    actions = [[1, 0], [0, 0], [0, 0], [0, 0]]
    _, frozen = steps(Batch(Clock(), 2, autoreset=False), key, actions)
    _, restarted = steps(Batch(Clock(), 2), key, actions)
    assert frozen.reward.T.tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]
    assert (frozen.observation[-1] == restarted.final_observation[[0, 2], [0, 1]]).all()


def test_every_policy_meets_the_same_fresh_starts(key):
    _, quick = steps(Batch(Clock(), 2), key, [[1, 1]] * 5)
    _, slow = steps(Batch(Clock(), 2), key, [[0, 0]] * 15)
    assert len(np.unique(quick.observation[..., 0])) == 10
    assert (quick.observation == slow.observation[2::3]).all()


def test_masks_belong_to_their_observations(key):
    batch = Batch(Echo(max_steps=1), 2)
    action = specs.zeros(batch.spec.action) | {"choice": np.array([1, 1])}
    _, ts = batch.step(key, batch.reset(key)[0], action)
    assert ts.action_mask["choice"][0].tolist() == [False, True, False]
    assert ts.final_action_mask["choice"][0].tolist() == [True, False, False]


def test_per_env_holds_in_later_episodes(key):
    pushes = [[1.0, 1.0]] * 14
    _, mixed = steps(Batch(Drift(), 2, per_env={"spread": [1, 9], "pull": [0, 2]}), key, pushes)
    for lane, env in enumerate([Drift(1, 0), Drift(9, 2)]):
        _, alike = steps(Batch(env, 2), key, pushes)
        assert_trees_close(mixed.observation[:, lane], alike.observation[:, lane])


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Batch(Drift(), 0), ValueError, "n must be at least 1"),
        (lambda: Batch(Drift, 2), TypeError, "must be an instance of Env"),
        (lambda: Batch(Batch(Drift(), 2), 2), TypeError, "got Batch"),
        (lambda: Batch(Drift(), 2, per_env={"pul": [1, 2]}), TypeError, "did you mean 'pull'"),
        (lambda: Batch(Drift(), 2, per_env={"pull": [1, 2, 3]}), ValueError, "one value a lane"),
        (lambda: Batch(Drift(), 2, per_env={"pull": 1}), ValueError, "one value a lane"),
        (lambda: Batch(Drift(), 2, per_env={"shift": [1, 2]}), ValueError, "it is static"),
        (lambda: Batch(Drift(), 2, per_env={"spread": [1, 0]}), ValueError, "above 0"),
        (lambda: Batch(Drift(), 2, schedule="fast"), ValueError, "must be one of"),
    ],
)
def test_bad_batches_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_another_batchs_state_is_refused(key):
    state, _ = Batch(Clock(), 2, autoreset=False).reset(key)
    with pytest.raises(ValueError, match="autoreset=False"):
        Batch(Clock(), 2).step(key, state, np.zeros(2, int))
    with pytest.raises(ValueError, match="3 lanes"):
        Batch(Clock(), 3).step(key, state, np.zeros(3, int))


class Keyed(Drift):
    """Keeps a key in its state, as environments from other libraries do."""

    def initial(self, key):
        return key

    def transition(self, key, state, action):
        return jax.random.fold_in(state, 1), 0.0, False

    def observe(self, state):
        return jax.random.uniform(state)


@pytest.mark.parametrize("env", [Drift(), Keyed()])
def test_a_run_goes_on_exactly_from_a_state_that_numpy_saved(key, env, tmp_path):
    batch, pushes = Batch(env, 2), [[0.5, 0.5]] * 8
    state, _ = steps(batch, key, pushes)
    leaves, structure = jax.tree.flatten(state)
    np.savez(tmp_path / "state.npz", *leaves)
    with np.load(tmp_path / "state.npz") as saved:
        loaded = structure.unflatten(list(saved.values()))
    assert_trees_equal(steps(batch, key, pushes, loaded), steps(batch, key, pushes, state))


def test_a_state_can_be_donated(key):
    batch = Batch(Clock(), 2)
    step = jax.jit(lambda state: batch.step(key, state, np.zeros(2, int))[0], donate_argnums=0)
    assert step(step(batch.reset(key)[0])).time.tolist() == [2, 2]


def test_an_env_may_use_samplers_that_need_jaxs_own_keys(key):
    class Queue(Drift):
        def transition(self, key, state, action):
            return state, jax.random.poisson(key, 4.0), False

    _, ts = steps(Batch(Queue(), 2000), key, [np.zeros(2000)])
    assert ts.reward.mean() == pytest.approx(4, abs=0.2)


def test_an_env_may_mix_its_keys_with_jaxs_own(key):
    class Seeded(Drift):
        def initial(self, key):
            return jax.random.uniform(jnp.stack([key, jax.random.key(0)])[0])

    assert len(np.unique(Batch(Seeded(), 3).reset(key)[1].observation)) == 3


@pytest.mark.parametrize("kind", [ValueError, TypeError, NotImplementedError])
def test_an_error_in_a_hook_is_raised_as_it_is(key, kind):
    class Faulty(Drift):
        def initial(self, key):
            raise kind("no such level")

    with pytest.raises(kind, match="no such level") as caught:
        Batch(Faulty(), 2).reset(key)
    assert not isinstance(caught.value.__context__, kind)


def test_an_env_may_refuse_our_keys_in_any_words(key):
    class Fussy(Drift):
        def initial(self, key):
            if key.dtype != jax.random.key(0).dtype:
                raise ValueError("no")
            return super().initial(key)

    assert_trees_equal(Batch(Fussy(), 2).reset(key)[1], Batch(Drift(), 2).reset(key)[1])


def test_a_batch_or_its_state_in_the_place_of_an_envs_is_named(key):
    batch = Batch(Clock(), 2)
    with pytest.raises(TypeError, match=r"pass it to Batch\.step"):
        jax.vmap(Clock().step, (None, 0, None))(key, batch.reset(key)[0], 0)
    with pytest.raises(TypeError, match=r"pass `batch\.env`"):
        jaxenv.evaluate(key, batch, jaxenv.random_policy(batch), 2)


@pytest.mark.parametrize("make", [jax.random.PRNGKey, lambda s: jax.random.key(s, impl="rbg")])
def test_any_kind_of_key_serves(make):
    starts = [Batch(Clock(), 2).reset(make(seed))[1].observation[:, 0] for seed in (0, 0, 1)]
    assert len(np.unique(starts)) == 4


def test_a_nan_stays_in_its_lane_and_its_episode(key):
    batch = Batch(jaxenv.make("Pendulum-v1", max_steps=3), 2)
    actions = jnp.zeros((6, 2, 1)).at[0, 1].set(jnp.nan)
    _, ts = jax.lax.scan(lambda s, action: batch.step(key, s, action), batch.reset(key)[0], actions)
    assert np.isnan(ts.reward).T.tolist() == [[0] * 6, [1, 1, 1, 0, 0, 0]]
    assert np.isfinite(ts.observation[2:]).all()


def test_the_lanes_of_a_batch_in_anothers_lane_draw_independently(key):
    inner = Batch(Drift(spread=1e-30), 4)

    class Crowd(Drift):
        spec = Drift().spec.replace(reward=inner.spec.reward)

        def transition(self, key, state, action):
            return state, inner.step(key, inner.reset(key)[0], np.zeros(4))[1].reward, False

    assert len(np.unique(steps(Batch(Crowd(), 4), key, [np.zeros(4)])[1].reward)) == 16


@pytest.mark.parametrize("schedule", ["plain", "spare", "compact"])
def test_the_profiler_can_tell_reset_step_and_observe_apart(key, schedule):
    batch = Batch(jaxenv.make("Pendulum-v1"), 4, schedule=schedule)
    state, _ = jax.eval_shape(batch.reset, key)
    lowered = jax.jit(batch.step).lower(key, state, np.zeros((4, 1), np.float32))
    names = " ".join(re.findall(r'loc\("([^"]*/[^"]*)"\(', lowered.as_text(debug_info=True)))
    for scope in "reset", "step", "observe":
        assert re.search(rf"(?<!jit\()\b{scope}\)*/", names), scope
