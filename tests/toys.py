"""Small environments whose right answers can be worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import specs


class Clock(jaxenv.Env):
    """Shows its start and its step count, pays 1, and terminates on action 1."""

    max_steps: int | None = jaxenv.static(3)

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(0, np.inf, (2,)), specs.Discrete(2))

    def initial(self, key):
        return {"start": jax.random.uniform(key), "count": jnp.zeros((), jnp.int32)}

    def transition(self, key, state, action):
        return {**state, "count": state["count"] + 1}, 1.0, action == 1

    def observe(self, state):
        return jnp.stack([state["start"], state["count"]], dtype=float)

    def info(self, state):
        return {"count": state["count"]}


class Drift(jaxenv.Env):
    """A random walk with random endings, whose start depends on a leaf and on a static field."""

    spread: float = jaxenv.leaf(1.0, above=0)
    pull: float = 0.5
    shift: float = jaxenv.static(0.0)
    max_steps: int | None = jaxenv.static(6)

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(-np.inf, np.inf), specs.Box(-1, 1))

    def initial(self, key):
        return self.shift + self.spread * jax.random.uniform(key)

    def transition(self, key, state, action):
        chance = jax.random.uniform(key)
        state = state + self.pull * action + chance
        return state, jnp.sin(state), chance < 0.3

    def observe(self, state):
        return state


class Echo(jaxenv.Env):
    """Shows the action that it last took. Choice 2 is masked, and so is the last choice made."""

    @property
    def spec(self):
        action = {
            "choice": specs.Discrete(3),
            "branches": specs.MultiDiscrete([2, 300]),
            "push": specs.Box(-1, 1, (2,)),
        }
        return jaxenv.EnvSpec(action, action)

    def initial(self, key):
        return specs.zeros(self.spec.action)

    def transition(self, key, state, action):
        return action, 0, False

    def observe(self, state):
        return state

    def action_mask(self, state):
        allowed = (jnp.arange(3) != 2) & (jnp.arange(3) != state["choice"])
        return {"choice": allowed, "branches": None, "push": None}


class Fuse(jaxenv.Env):
    """A random walk of 30 steps, whose reward is NaN after the first `length` of them."""

    length: int = 30
    max_steps: int | None = jaxenv.static(30)

    @property
    def spec(self):
        return jaxenv.EnvSpec({"a/b.c": specs.Box(-np.inf, np.inf)}, specs.Discrete(2))

    def initial(self, key):
        return jax.random.uniform(key), jnp.int32(0)

    def transition(self, key, state, action):
        place, time = state[0] + jax.random.uniform(key) - action.astype(float), state[1] + 1
        return (place, time), jnp.where(time > self.length, jnp.nan, -abs(place)), False

    def observe(self, state):
        return {"a/b.c": state[0]}


class Nim(jaxenv.Env):
    """Two players take 1 or 2 of 7 sticks, and the last stick wins. Taking 2 keeps the turn.

    Either may begin. The mover sees the sticks and its own number.
    """

    @property
    def spec(self):
        return jaxenv.EnvSpec(specs.Box(0, 7, (2,), np.int32), specs.Discrete(2), players=2)

    def initial(self, key):
        return {"sticks": jnp.int32(7), "mover": jax.random.bernoulli(key).astype(jnp.int32)}

    def transition(self, key, state, action):
        sticks, mover = jnp.maximum(state["sticks"] - action - 1, 0), state["mover"]
        reward = jnp.where(sticks == 0, jnp.where(jnp.int32([0, 1]) == mover, 1, -1), 0)
        return {"sticks": sticks, "mover": mover ^ (1 - action)}, reward, sticks == 0

    def observe(self, state):
        return jnp.stack([state["sticks"], state["mover"]])

    def action_mask(self, state):
        return jnp.int32([0, 1]) < state["sticks"]

    def player(self, state):
        return state["mover"]


class Siege(jaxenv.Env):
    """Agent i lives for 2i + 1 steps, and earns its action. The dead see and earn `remains`.

    The global state is the time and the last actions. A dead agent's mask allows nothing.
    """

    remains: float = jaxenv.leaf(0.0, at_most=np.inf)

    @property
    def spec(self):
        shared = {"time": specs.Discrete(6), "acts": specs.Discrete(3, 3)}
        seen, action = specs.Box(-np.inf, np.inf, (3, 1)), specs.Discrete(3, 3)
        return jaxenv.EnvSpec(seen, action, agents=3, mortal=True, global_state=shared)

    def initial(self, key):
        return {"time": jnp.int32(0), "acts": jnp.zeros(3, jnp.int32)}

    def transition(self, key, state, action):
        reward = jnp.where(self.alive(state), action.astype(float), self.remains)
        return {"time": state["time"] + 1, "acts": action}, reward, state["time"] == 4

    def observe(self, state):
        return jnp.where(self.alive(state), state["time"].astype(float), self.remains)[:, None]

    def action_mask(self, state):
        return jnp.tile(self.alive(state)[:, None], (1, 3))

    def alive(self, state):
        return state["time"] < 2 * jnp.arange(3, dtype=jnp.int32) + 1

    def global_state(self, state):
        return state


def types(tree):
    return jax.tree.flatten(jax.tree.map(jax.typeof, tree))


def assert_trees_close(first, second, tolerance=1e-5):
    assert jax.tree.structure(first) == jax.tree.structure(second)
    for a, b in zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True):
        assert np.shape(a) == np.shape(b)
        a, b = np.asarray(a, float), np.asarray(b, float)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=False)


def assert_trees_equal(first, second):
    assert_trees_close(first, second, tolerance=0)
