"""Envs with everything that an adapter could lose."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import specs


class Sight(NamedTuple):
    start: Any
    count: Any
    echo: Any


ACTION = {
    "choice": specs.Discrete(3),
    "branches": specs.MultiDiscrete([2, 4]),
    "push": specs.Box(-2, 4, (1, 2)),
}


class Relay(jaxenv.Env):
    """Shows its start, its count and its last action. It pays the count, and choice 2 ends it.

    The count, modulo 3, is the choice that is masked, and also the second branch's.
    """

    max_steps: int | None = jaxenv.static(3)

    @property
    def spec(self):
        echo = ACTION | {"push": specs.Box(-np.inf, np.inf, (1, 2))}
        return jaxenv.EnvSpec(Sight(specs.Box(0, 1), specs.Box(0, 99, (), np.uint8), echo), ACTION)

    def initial(self, key):
        return Sight(jax.random.uniform(key), jnp.uint8(0), specs.zeros(ACTION))

    def transition(self, key, state, action):
        state = Sight(state.start, state.count + 1, action)
        return state, state.count, action["choice"] == 2

    def observe(self, state):
        return state

    def action_mask(self, state):
        masked = state.count.astype(int) % 3
        branches = jnp.ones(2, bool), jnp.arange(4) != masked
        return {"choice": jnp.arange(3) != masked, "branches": branches, "push": None}

    def info(self, state):
        return {"count": state.count}

    def render(self, state):
        return jnp.full((2, 3, 3), state.count)


class Trio(jaxenv.Env):
    """Each agent sees and is paid its last choice, and may not choose its own row."""

    max_steps: int | None = jaxenv.static(2)

    @property
    def spec(self):
        seen = specs.Box(0, [[3], [4], [5]], (3, 1))
        teams = {"red": 2, "blue": 1}
        return jaxenv.EnvSpec(seen, specs.Discrete(4, (3,)), agents=3, teams=teams)

    def initial(self, key):
        return jnp.zeros(3, jnp.int32)

    def transition(self, key, state, action):
        return action, action, (action == 3).all()

    def observe(self, state):
        return state[:, None]

    def action_mask(self, state):
        return ~jnp.eye(3, 4, dtype=bool)


class Wages(Trio):
    """Its reward has parts: each agent's choice, and a bonus of 10 for them all."""

    @property
    def spec(self):
        reward = {"own": specs.Box(0, 3, (3,), np.int32), "shared": {"bonus": specs.Box(0, 10)}}
        return super().spec.replace(reward=reward)

    def transition(self, key, state, action):
        return action, {"own": action, "shared": {"bonus": 10.0}}, False


def action(choice=0, lanes=()):
    one = {"choice": choice, "branches": [1, 3], "push": [[0.5, -1.0]]}
    return {
        name: np.broadcast_to(part, (*lanes, *ACTION[name].shape)) for name, part in one.items()
    }
