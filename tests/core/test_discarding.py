"""A step that is thrown away adds nothing to a gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec

import jaxenv
from jaxenv import specs
from jaxenv.wrappers import ActionRepeat, TransformReward

KEY = np.zeros(2, np.uint32)


class Tank(jaxenv.Env):
    """Is emptied by its only step, which pays the root of what it held, times the action."""

    full: float = 4.0

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(0, np.inf), specs.Box(0, 9))

    def initial(self, key):
        return jnp.asarray(self.full)

    def transition(self, key, state, action):
        return state - self.full, jnp.sqrt(state * action**2), True

    def observe(self, state):
        return state


def two_steps(env, action):
    state, first = env.step(KEY, env.reset(KEY)[0], action)
    return first.reward + env.step(KEY, state, action)[1].reward


def frozen_lane(env, action):
    batch = jaxenv.Batch(env, 1, autoreset=False)
    return jaxenv.rollout(KEY, batch, lambda *_: action[None], 3)[1].reward.sum()


def repeated(env, action):
    return two_steps(ActionRepeat(env, 3), action)


@pytest.mark.parametrize("play", [two_steps, frozen_lane, repeated])
def test_by_a_parameter_an_action_and_a_closure(play):
    def total(full, action, power):
        return play(TransformReward(Tank(full), lambda r: jnp.sqrt(power * r**2)), action)

    slopes = jax.jit(jax.grad(total, (0, 1, 2)))(4.0, 3.0, 1.0)
    np.testing.assert_allclose(slopes, (0.75, 2, 3), rtol=1e-6)


def test_without_jit_and_to_the_second_order():
    def total(full):
        return two_steps(Tank(full), 1.0)

    with jax.debug_nans(True):
        assert jax.grad(total)(4.0) == 0.25
    assert jax.jit(jax.grad(jax.grad(total)))(4.0) == -1 / 32


def test_a_finished_state_passes_its_gradient_on():
    def seen(level):
        state = Tank().reset(KEY)[0].replace(inner=level, truncated=jnp.bool_(True))
        return Tank().step(KEY, state, 1.0)[1].observation

    assert jax.jit(jax.grad(seen))(2.0) == 1


def test_by_a_parameter_that_the_devices_of_a_shard_map_share():
    def on_a_device(full, actions, over):
        env = Tank(full)
        state = env.reset(KEY)[0]
        state = state.replace(inner=jnp.where(over[0], 0, state.inner), terminated=over[0])
        return env.step(KEY, state, actions[0])[1].reward[None]

    mesh, split = jax.make_mesh((4,), ("x",), (AxisType.Auto,)), PartitionSpec("x")
    paid = jax.shard_map(
        on_a_device, mesh=mesh, in_specs=(PartitionSpec(), split, split), out_specs=split
    )
    slope = jax.jit(jax.grad(lambda full: paid(full, np.ones(4), np.arange(4) == 0).sum()))
    assert slope(4.0) == 0.75


def test_lanes_share_their_parameters_where_nothing_is_differentiated():
    class Learned(Tank):
        weights: jax.Array = np.ones((7, 7), np.float32)

        def transition(self, key, state, action):
            return (self.weights @ jnp.full(7, state))[0], 0.0, False

    def play(env):
        return frozen_lane(env, jnp.ones(())), jaxenv.evaluate(KEY, env, lambda *_: np.ones(5), 5)

    assert "x7x7x" not in jax.jit(play).lower(Learned()).as_text()


def test_no_tracer_leaks_from_a_traced_step_or_start():
    def play(full):
        batch = jaxenv.Batch(ActionRepeat(Tank(full), 2), 1, schedule="spare")
        return batch.step(KEY, batch.reset(KEY)[0], np.ones(1))[1].reward[0]

    with jax.checking_leaks():
        assert jax.eval_shape(jax.grad(play), 4.0).shape == ()
