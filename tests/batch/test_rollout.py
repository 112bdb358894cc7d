"""`rollout`, `evaluate` and `random_policy`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Acted, Batch, specs
from jaxenv.batch.timing import peak_bytes
from jaxenv.batch.video import render_episodes
from jaxenv.testing import fake_env
from tests.toys import Clock, Drift, Echo, assert_trees_close


def wait(key, timestep):
    return np.zeros(timestep.done.shape, np.uint8)


def stop_on_second_step(key, timestep, memory):
    return memory["seen"] == 11, {"seen": memory["seen"] + 1}


def test_a_trajectory_holds_true_successors_and_goes_on(key):
    batch = Batch(Clock(), 2)
    end, first = jaxenv.rollout(key, batch, wait, 4)
    _, second = jaxenv.rollout(key, batch, wait, 3, start=end)
    assert first.observation[:, 0, 1].tolist() == [0, 1, 2, 0]
    assert first.next_observation[:, 0, 1].tolist() == [1, 2, 3, 1]
    assert first.action.dtype == np.int32
    assert (second.observation[0] == first.next_observation[-1]).all()
    assert second.truncated[:, 0].tolist() == [0, 1, 0]


def test_memory_is_restored_at_each_start_and_carried_between_rollouts(key):
    batch, memory = Batch(Clock(), 2), {"seen": 10}
    end, first = jaxenv.rollout(key, batch, stop_on_second_step, 3, memory=memory)
    _, second = jaxenv.rollout(key, batch, stop_on_second_step, 3, memory=memory, start=end)
    assert [*first.terminated[:, 0], *second.terminated[:, 0]] == [False, True] * 3
    with pytest.raises(ValueError, match="pass the starting `memory`"):
        jaxenv.rollout(key, batch, wait, 3, start=end)
    score = jaxenv.evaluate(key, Clock(), stop_on_second_step, 2, memory=memory)
    assert score.lengths.tolist() == [2, 2]


def test_the_random_policy_obeys_masks(key):
    env = Echo()
    _, trajectory = jaxenv.rollout(key, Batch(env, 5), jaxenv.random_policy(env), 4)
    assert trajectory.action["choice"].T.tolist() == [[1, 0, 1, 0]] * 5
    assert jaxenv.random_policy(env)(key, env.reset(key)[1])["choice"] == 1


def test_evaluation_is_unbiased(key):
    env = jaxenv.make("CartPole-v1")
    score = jaxenv.evaluate(key, env, jaxenv.random_policy(env), 20_000)
    assert score.mean == pytest.approx(22.2, abs=0.3)
    assert score.standard_error == pytest.approx(
        float(np.std(score.returns, ddof=1)) / 20_000**0.5, 1e-3
    )
    assert score.returns.tolist() == score.lengths.tolist()
    assert score.finished.all()


@pytest.mark.parametrize(
    ("env_limit", "own_limit", "length", "finished"),
    [(3, None, 3, True), (3, 2, 2, False), (3, 9, 3, True), (None, None, 10_000, False)],
)
def test_evaluation_says_which_episodes_it_cut(key, env_limit, own_limit, length, finished):
    score = jaxenv.evaluate(key, Clock(max_steps=env_limit), wait, 1, max_steps=own_limit)
    assert (score.lengths[0], score.mean, score.finished[0]) == (length, length, finished)


def test_evaluation_keeps_agents_and_seeds_apart(key):
    reward = specs.Box([1, 2], [1, 2])
    env = fake_env(jaxenv.EnvSpec(specs.Box(0, 1, 2), specs.Discrete(2, 2), reward, agents=2), 3)
    evaluate = jax.vmap(lambda key: jaxenv.evaluate(key, env, jaxenv.random_policy(env), 5))
    assert evaluate(jax.random.split(key, 4)).mean.tolist() == [[3, 6]] * 4


def test_evaluation_keeps_no_trajectory(key):
    def memory(limit):
        run = jax.jit(lambda key: jaxenv.evaluate(key, Clock(max_steps=limit), wait, 64))
        return peak_bytes(run.lower(key).compile())

    assert memory(10_000) == memory(10)


def test_mistakes_are_named(key):
    with pytest.raises(TypeError, match=r"pass jaxenv\.Batch"):
        jaxenv.rollout(key, Clock(), wait, 3)
    with pytest.raises(TypeError, match=r"must return \(action, memory\)"):
        jaxenv.rollout(key, Batch(Clock(), 2), lambda *_: jnp.zeros(2, int), 3, memory=0)


class Wide(Drift):
    """Its observation is larger than its state, and depends on a parameter."""

    @property
    def spec(self):
        return super().spec.replace(observation=specs.Box(-np.inf, np.inf, 8))

    def observe(self, state):
        return jnp.arange(8.0) * self.spread + super().observe(state).sum()


def step_by_step(key, batch, policy, steps, start):
    step, records = jax.jit(batch.step), []
    state, seen = start.state, start.timestep
    for policy_key, step_key in jax.random.split(key, (steps, 2)):
        action = policy(policy_key, seen)
        state, timestep = step(step_key, state, action)
        records.append((seen.observation, action, timestep.reward, timestep.final_observation))
        seen = timestep
    return jaxenv.RolloutState(state, seen), jax.tree.map(lambda *x: np.stack(x), *records)


@pytest.mark.parametrize(
    ("blind", "unroll", "impl"),
    [(True, None, None), (True, 1, "rbg"), (False, None, None), (False, 4, None)],
)
@pytest.mark.slow
def test_a_rollout_is_a_loop_of_steps_from_the_timestep_given(blind, unroll, impl):
    def attentive(key, timestep):
        seen = timestep.observation.max(1) + timestep.final_observation.max(1) + timestep.reward
        return jnp.sin(seen + jnp.float32(timestep.done)).reshape(batch.spec.action.shape)

    key, batch = jax.random.key(0, impl=impl), Batch(Wide(spread=2.0), 3, unroll=unroll)
    policy = jaxenv.random_policy(batch) if blind else attentive
    # Made with another parameter, so that looking at its state again would give something else.
    start = jaxenv.RolloutState(*Batch(Wide(spread=1.0), 3).reset(key))
    end, t = jaxenv.rollout(key, batch, policy, 10, start=start)
    assert t.done.any()
    found = end, (t.observation, t.action, t.reward, t.next_observation)
    assert_trees_close(found, step_by_step(key, batch, policy, 10, start))


def test_no_steps_leave_the_start_as_it_is(key):
    batch = Batch(Wide(), 3)
    start = jaxenv.RolloutState(*batch.replace(env=Wide(spread=2.0)).reset(key))
    end, trajectory = jaxenv.rollout(key, batch, jaxenv.random_policy(batch), 0, start=start)
    assert_trees_close(end, start)
    assert trajectory.observation.shape == (0, 3, 8)


def test_a_policy_sees_numbers_while_jit_is_off(key):
    def stop_on_step_one(key, timestep):
        return np.asarray(timestep.observation)[:, 1] == 1

    with jax.disable_jit():
        _, trajectory = jaxenv.rollout(key, Batch(Clock(), 1), stop_on_step_one, 2)
        score = jaxenv.evaluate(key, Clock(), stop_on_step_one, 1)
    assert (trajectory.terminated[:, 0].tolist(), score.lengths[0]) == ([0, 1], 2)


def test_a_policys_extras_are_stacked_beside_its_actions(key):
    def policy(key, timestep):
        return Acted(jnp.zeros(3, int), {"doubled": 2 * timestep.observation})

    env = jaxenv.make("CartPole-v1", max_steps=2)
    _, trajectory = jaxenv.rollout(key, jaxenv.Batch(env, 3), policy, 5)
    np.testing.assert_array_equal(trajectory.extras["doubled"], 2 * trajectory.observation)
    assert jaxenv.evaluate(key, env, policy, 3).mean == 2


class Recurrent:
    """It ends a Clock's episode once it has counted to 3."""

    memory = 1

    def __call__(self, key, timestep, count):
        return count == 3, count + 1


@pytest.mark.parametrize(("memory", "length"), [(None, 3), (2, 2)])
def test_a_policy_brings_its_own_memory_unless_it_is_given_one(key, memory, length):
    class Drawn(Clock):
        def render(self, state):
            return jnp.zeros((1, 1, 3), np.uint8)

    env, policy = Drawn(max_steps=9), Recurrent()
    end, first = jaxenv.rollout(key, Batch(env, 1), policy, 1, memory=memory)
    _, rest = jaxenv.rollout(key, Batch(env, 1), policy, 5, start=end, memory=memory)
    ended = np.concatenate([first.terminated, rest.terminated])[:, 0]
    assert (np.flatnonzero(ended) + 1).tolist() == list(range(length, 7, length))
    assert jaxenv.evaluate(key, env, policy, 2, memory=memory).lengths.tolist() == [length] * 2
    assert len(render_episodes(key, env, policy, 1, 9, memory)) == 1 + length


PENDULUM = jaxenv.make("Pendulum-v1", max_steps=3)


def pushing(torque):
    return lambda key, timestep: jnp.full((2, 1), torque)


def mean_return(torque):
    return jaxenv.evaluate(jax.random.key(0), PENDULUM, pushing(torque), 2).mean


@pytest.mark.parametrize(
    "gradient",
    [
        jax.grad,
        lambda f: jax.grad(jax.jit(f)),
        lambda f: jax.jit(jax.grad(lambda x: jax.vmap(f)(x[None]).sum())),
    ],
)
def test_a_gradient_of_evaluate_is_refused_with_the_callers_line_and_the_fix(gradient):
    line = mean_return.__code__.co_firstlineno + 1
    with pytest.raises(TypeError, match=rf"test_rollout.py, line {line}, in mean_return.*rollout"):
        gradient(mean_return)(0.5)


def test_forward_mode_through_evaluate_gives_the_gradient_of_a_rollout():
    def by_rollout(torque):
        batch = Batch(PENDULUM, 2, autoreset=False)
        _, steps = jaxenv.rollout(jax.random.key(0), batch, pushing(torque), 5)
        return steps.reward.sum(0).mean()

    torques = jnp.array([0.5, -1.0])
    expected = jax.jit(jax.vmap(jax.grad(by_rollout)))(torques)
    assert np.all(expected != 0)
    assert_trees_close(jax.jit(jax.vmap(jax.jacfwd(mean_return)))(torques), expected)
    assert_trees_close(jax.jacfwd(mean_return)(0.5), expected[0])


def test_a_gradient_may_pass_beside_evaluate():
    def loss(torque):
        return torque * jax.lax.stop_gradient(mean_return(torque)), mean_return(torque)

    slope, score = jax.jit(jax.grad(loss, has_aux=True))(0.5)
    assert_trees_close(slope, score)
