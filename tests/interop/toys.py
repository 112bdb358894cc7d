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


class Melee(Trio):
    """Choice 3 kills an agent, and blue is born on step `birth`.

    All are paid 1 more than they chose. The global state is the last choices and the time.
    """

    birth: int = 0
    max_steps: int | None = jaxenv.static(4)

    @property
    def spec(self):
        return super().spec.replace(mortal=True, global_state=specs.Box(0, 4, (4,)))

    def initial(self, key):
        return jnp.zeros(3, jnp.int32), jnp.zeros(3, bool), jnp.int32(0)

    def transition(self, key, state, action):
        dead = state[1] | (action == 3)
        return (action, dead, state[2] + 1), action + 1, dead.all()

    def observe(self, state):
        return state[0][:, None]

    def alive(self, state):
        return ~state[1] & (state[2] >= jnp.array([0, 0, self.birth]))

    def global_state(self, state):
        return jnp.append(state[0], state[2])


class Pile(jaxenv.Env):
    """Three players take 1 to 3 of 7 stones, and whoever takes 3 moves again.

    The mover sees the stones and its own number. It earns what it takes, and the next pays 1.
    """

    @property
    def spec(self):
        seen, stones = specs.Box(0, 7, (2,), np.int32), specs.Box(0, 7, (1, 2), np.int32)
        return jaxenv.EnvSpec(seen, specs.Discrete(3), players=3, global_state=stones)

    def initial(self, key):
        return jnp.array([7, 0], jnp.int32)

    def transition(self, key, state, action):
        (stones, mover), players = state, jnp.arange(3)
        following, left = (mover + 1) % 3, jnp.maximum(stones - action - 1, 0)
        reward = jnp.select([players == mover, players == following], [action + 1, -1])
        return jnp.stack([left, jnp.where(action == 2, mover, following)]), reward, left == 0

    def observe(self, state):
        return state

    def action_mask(self, state):
        return jnp.arange(3) < state[0]

    def player(self, state):
        return state[1]

    def global_state(self, state):
        return jnp.array([[state[0], 7 - state[0]]])


def action(choice=0, lanes=()):
    one = {"choice": choice, "branches": [1, 3], "push": [[0.5, -1.0]]}
    return {
        name: np.broadcast_to(part, (*lanes, *ACTION[name].shape)) for name, part in one.items()
    }
