"""Gymnasium's three autoreset modes and its partial reset, all on top of one `Batch`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import env as episode
from jaxenv.core.arrays import select
from jaxenv.core.env import Env
from jaxenv.core.fields import static
from jaxenv.core.timestep import State
from jaxenv.interop.values import unbounded
from jaxenv.specs import Box, EnvSpec

_FLAG = Box(0, 1, (), bool)


class Order(NamedTuple):
    """What one lane is to do: take the action or wait, and then restart or not."""

    action: Any
    wait: Any
    restart: Any
    restart_if_done: Any


class View(NamedTuple):
    observation: Any
    info: Any
    terminated: Any
    truncated: Any


class Ordered(Env):
    """An env that ends only on order, so that a `Batch` restarts its lanes just when they should.

    Its state is the whole `State` of the env inside, and it shows that env's `info` and flags as
    part of the observation, so a `Batch` gives them from before and after a restart.
    """

    env: Env
    info_shapes: dict[str, Any] = static()

    @property
    def spec(self) -> EnvSpec:
        inner = self.env.spec
        info = unbounded(self.info_shapes)
        view = View(inner.observation, info, _FLAG, _FLAG)
        return EnvSpec(view, Order(inner.action, _FLAG, _FLAG, _FLAG), inner.reward)

    def initial(self, key: jax.Array) -> State:
        return episode.starting(episode.initial_state(self.env, key))

    def transition(self, key: jax.Array, state: State, order: Order) -> tuple[State, Any, Any]:
        waiting = state.replace(truncated=state.truncated | order.wait)
        after, reward = episode.advance_unless_done(self.env, key, waiting, order.action)
        after = after.replace(truncated=select(order.wait, state.truncated, after.truncated))
        return after, reward, jnp.logical_or(order.restart, order.restart_if_done & after.done)

    def observe(self, state: State) -> View:
        seen = self.env.observe(state.inner), self.env.info(state.inner)
        return View(*seen, state.terminated, state.truncated)

    def action_mask(self, state: State) -> Order | None:
        mask = self.env.action_mask(state.inner)
        return None if mask is None else Order(mask, None, None, None)
