import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs


class Counters(jaxenv.Simulator):
    """Lane i counts its steps, pays its action, and is truncated on step i + 2."""

    def __init__(self, n=3, dtype=np.int32):
        self.n, self.closings, self.seeds, self.fault = n, 0, [], None
        self.spec = jaxenv.EnvSpec(specs.Box(0, np.inf, (), dtype), specs.Box(-9, 9))
        self.info_spec = {"lane": specs.Discrete(max(n, 1))}
        self.count = np.zeros(n, np.int64)

    def reset(self, seed):
        self.seeds.append(seed)
        self.count[:] = 0
        return self.count, None

    def step(self, action):
        if self.fault:
            raise RuntimeError("the engine stalled") from self.fault
        self.count += 1
        final, lanes = self.count.copy(), np.arange(self.n)
        cut = final >= lanes + 2
        self.count[cut] = 0
        never = np.zeros(self.n, bool)
        return jaxenv.TimeStep(self.count, final, action, never, cut, None, None, {"lane": lanes})

    def close(self):
        self.closings += 1


def ones(key, timestep):
    return jnp.ones(timestep.reward.shape)


@jax.jit
def play(key, batch, start=None):
    return jaxenv.rollout(key, batch, ones, 6, start=start)


@pytest.fixture
def batch():
    return jaxenv.HostBatch(Counters())


def test_runs_in_a_jitted_scan_and_goes_on_from_a_saved_state(key, batch):
    assert jax.tree.leaves(batch) == []
    end, trajectory = jax.device_get(play(key, batch))
    assert trajectory.observation[:, 1].tolist() == [0, 1, 2, 0, 1, 2]
    assert trajectory.next_observation[:, 1].tolist() == [1, 2, 3, 1, 2, 3]
    assert trajectory.truncated[:, 1].tolist() == [0, 0, 1, 0, 0, 1]
    assert not trajectory.terminated.any()
    assert trajectory.info["lane"][0].tolist() == [0, 1, 2]
    specs.validate(specs.batched(batch.spec.observation, 6), trajectory.observation)
    assert play(key, batch, end)[1].observation[:, 2].tolist() == [2, 3, 0, 1, 2, 3]


def test_a_compiled_reset_resets_every_time_with_a_seed_from_its_key(key, batch):
    constant = jax.jit(lambda: batch.reset(key))
    constant(), constant(), batch.reset(jax.random.key(1)), batch.reset(jax.random.PRNGKey(1))
    first, again, other, legacy = batch.simulator.seeds
    assert (first, other) == (again, legacy)
    assert abs(first - other) > 1000


@pytest.mark.parametrize("episodes", [2, 7])
def test_evaluate_scores_each_lane_once_a_round(key, batch, episodes):
    score = jaxenv.evaluate(key, batch, ones, episodes, max_steps=3)
    assert score.returns.tolist() == score.lengths.tolist() == [2, 3, 3, 2, 3, 3, 2][:episodes]
    assert score.finished.tolist() == [1, 1, 0, 1, 1, 0, 1][:episodes]
    assert len(set(batch.simulator.seeds)) == -(-episodes // 3)


def test_only_the_latest_state_can_be_stepped(key, batch):
    first, _ = batch.reset(key)
    batch.step(key, first, np.ones(3))
    with pytest.raises(ValueError, match="only from its latest state"):
        batch.step(key, first, np.ones(3))
    batch.reset(key)
    with pytest.raises(ValueError, match="only from its latest state"):
        batch.step(key, first, np.ones(3))


def test_an_exception_arrives_with_its_cause_and_a_reset_recovers(key, batch):
    batch.simulator.fault = cause = OSError("no fuel")
    state, _ = batch.reset(key)
    with pytest.raises(RuntimeError, match=r"^the engine stalled") as caught:
        batch.step(key, state, np.ones(3))
    assert caught.value.__cause__ is cause
    with pytest.raises(jax.errors.JaxRuntimeError, match="RuntimeError: the engine stalled"):
        jax.block_until_ready(play(key, batch))
    batch.simulator.fault = None
    assert play(key, batch)[1].reward.sum() == 18

    batch.simulator.fault = cause
    with pytest.raises(RuntimeError, match=r"^the engine stalled") as caught, batch:
        jax.block_until_ready(play(key, batch))
    assert caught.value.__cause__ is cause
    batch.close()
    assert batch.simulator.closings == 1
    with pytest.raises(ValueError, match="closed"):
        batch.reset(key)


def test_vmap_and_grad_are_refused_before_anything_runs(key, batch):
    def total(scale, key=key):
        policy = lambda key, timestep: scale * ones(key, timestep)  # noqa: E731
        return jaxenv.rollout(key, batch, policy, 2)[1].reward.sum()

    with pytest.raises(TypeError, match="cannot run under vmap"):
        jax.jit(jax.vmap(total, (None, 0)))(1.0, jax.random.split(key))
    with pytest.raises(TypeError, match="cannot run under vmap"):
        jax.jit(jax.vmap(total))(jnp.ones(2))
    with pytest.raises(TypeError, match="cannot run under grad"):
        jax.jit(jax.grad(total))(1.0)
    assert batch.simulator.seeds == []
    assert jax.grad(lambda weight: weight * total(jax.lax.stop_gradient(weight)))(1.0) == 6


def test_a_value_that_does_not_fit_is_refused_and_never_wrapped(key):
    batch = jaxenv.HostBatch(Counters(dtype=np.int64))
    batch.simulator.reset = lambda seed: (np.array([0, 2**40, 0]), None)
    with pytest.raises(jaxenv.SpecError, match=r"observation: 1099511627776 does not fit.*x64"):
        batch.reset(key)
    with jax.enable_x64():
        assert batch.reset(key)[1].observation[1] == 2**40
    batch.simulator.reset = lambda seed: (np.zeros(2, int), None)
    with pytest.raises(jaxenv.SpecError, match=r"simulator's observation: expected shape \(3,\)"):
        batch.reset(key)
    batch.simulator.reset = lambda seed: (np.zeros(3, int), np.ones((3, 2), bool))
    with pytest.raises(jaxenv.SpecError, match="action_mask: expected None"):
        batch.reset(key)


def test_bad_arguments(key, batch):
    state, _ = batch.reset(key)
    with pytest.raises(jaxenv.SpecError, match="action: expected shape"):
        batch.step(key, state, np.ones(4))
    with pytest.raises(TypeError, match="state from HostBatch"):
        batch.step(key, None, np.ones(3))
    with pytest.raises(TypeError, match="from_gymnasium"):
        jaxenv.HostBatch(jaxenv.make("CartPole-v1"))
    with pytest.raises(ValueError, match="at least 1 lane"):
        jaxenv.HostBatch(Counters(0))
