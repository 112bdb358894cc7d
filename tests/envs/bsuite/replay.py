"""Playing a task in many lanes, and then each lane's episode again in the original."""

from typing import Any, NamedTuple

import jax
import numpy as np

LANES = 2000
REPLAYED = 150


class Episodes(NamedTuple):
    """`states` and `timesteps` are time-major and begin at the reset; `keys` are the steps'."""

    states: Any
    timesteps: Any
    actions: np.ndarray
    keys: jax.Array


class Script:
    """Stands in for an original's generator, and gives each of its methods a list of results."""

    def __init__(self, **results):
        self.results = {method: iter(values) for method, values in results.items()}

    def __getattr__(self, method):
        return lambda *arguments, **options: next(self.results[method])


@jax.jit
def _play(env, actions):
    def step(state, inputs):
        state, ts = jax.vmap(env.step)(inputs[0], state, inputs[1])
        return state, (state.inner, ts)

    keys = jax.random.split(jax.random.key(0), (len(actions) + 1, LANES))
    state, ts = jax.vmap(env.reset)(keys[0])
    return (state.inner, ts), jax.lax.scan(step, state, (keys[1:], actions))[1], keys[1:]


def random_actions(env, steps):
    return np.random.default_rng(0).integers(env.spec.action.n, size=(steps, LANES))


def play(env, actions):
    first, rest, keys = _play(env, actions)
    both = jax.tree.map(lambda x, xs: np.concatenate([np.asarray(x)[None], xs]), first, rest)
    return Episodes(*both, actions, keys)


def assert_replays(env, original, episodes, script=None):
    """Assert that the original plays the same episodes, given `script(lane)` as its draws."""
    ts = episodes.timesteps
    assert env.spec.observation.shape == original.observation_spec().shape
    assert env.spec.observation.dtype == original.observation_spec().dtype
    assert env.spec.action.n == original.action_spec().num_values
    assert ts.terminated[-1].all()
    assert not ts.truncated.any()
    for lane in range(REPLAYED):
        if script:
            original._rng = script(lane)
        steps = [original.reset(), *map(original.step, episodes.actions[:, lane])]
        observations = [step.observation for step in steps]
        np.testing.assert_allclose(ts.observation[:, lane], observations, rtol=1e-6)
        rewards = [step.reward for step in steps[1:]]
        np.testing.assert_allclose(ts.reward[1:, lane], rewards, rtol=1e-6, atol=1e-7)
        assert list(ts.terminated[:, lane]) == [step.last() for step in steps]
