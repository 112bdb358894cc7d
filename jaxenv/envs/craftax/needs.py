"""Sleep, hunger, thirst and fatigue, and the health that depends on them."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.constants import Constants
from jaxenv.envs.craftax.names import FULL, Action
from jaxenv.envs.craftax.state import Body, Game

_STEPS_TO_REST, _STEPS_TO_HEAL, _STEPS_TO_WEAKEN = 10, 25, 15


def live(rules: Constants, game: Game, action: jax.Array) -> Game:
    body = game.body
    is_rested = body.energy >= FULL
    is_asleep = (body.is_asleep | (action == Action.SLEEP)) & ~is_rested
    pace = jnp.where(is_asleep, jnp.float32(0.5), 1)

    hunger, hungers = _passes(body.hunger + pace, rules.hunger_steps)
    thirst, thirsts = _passes(body.thirst + pace, rules.thirst_steps)
    fatigue = jnp.where(is_asleep, jnp.minimum(body.fatigue - 1, 0), body.fatigue + 1)
    fatigue, tires = _passes(fatigue, rules.fatigue_steps, -_STEPS_TO_REST)
    food, drink = jnp.maximum(body.food - hungers, 0), jnp.maximum(body.drink - thirsts, 0)
    energy = jnp.clip(body.energy - tires, 0, FULL)

    is_well = (food > 0) & (drink > 0) & ((energy > 0) | is_asleep)
    recovery = body.recovery + jnp.where(is_well, 1 / pace, -pace)
    recovery, heals = _passes(recovery, _STEPS_TO_HEAL, -_STEPS_TO_WEAKEN)
    health = jnp.clip(body.health + heals, 0, FULL)
    after = Body(health, food, drink, energy, recovery, hunger, thirst, fatigue, is_asleep)
    return game.replace(body=after).earn(body.is_asleep & is_rested, "wake_up")


def _passes(clock: jax.Array, high: Any, low: float = -jnp.inf) -> tuple[jax.Array, jax.Array]:
    """Return a clock, set back to 0 if it has passed a limit, and which: 1 high, -1 low or 0."""
    side = jnp.int32(clock > jnp.float32(high)) - jnp.int32(clock < low)
    return jnp.where(side == 0, clock, 0), side
