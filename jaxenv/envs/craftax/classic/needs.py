"""Sleep, hunger, thirst and fatigue, and the health that depends on them."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.classic.constants import Constants
from jaxenv.envs.craftax.classic.names import FULL
from jaxenv.envs.craftax.classic.state import Body, Game
from jaxenv.envs.craftax.clocks import STEPS_TO_HEAL, STEPS_TO_REST, STEPS_TO_WEAKEN, passes
from jaxenv.envs.craftax.names import Action


def live(rules: Constants, game: Game, action: jax.Array) -> Game:
    body = game.body
    is_rested = body.energy >= FULL
    is_asleep = (body.is_asleep | (action == Action.SLEEP)) & ~is_rested
    pace = jnp.where(is_asleep, jnp.float32(0.5), 1)

    hunger, hungers = passes(body.hunger + pace, rules.hunger_steps)
    thirst, thirsts = passes(body.thirst + pace, rules.thirst_steps)
    fatigue = jnp.where(is_asleep, jnp.minimum(body.fatigue - 1, 0), body.fatigue + 1)
    fatigue, tires = passes(fatigue, rules.fatigue_steps, -STEPS_TO_REST)
    food, drink = jnp.maximum(body.food - hungers, 0), jnp.maximum(body.drink - thirsts, 0)
    energy = jnp.clip(body.energy - tires, 0, FULL)

    is_well = (food > 0) & (drink > 0) & ((energy > 0) | is_asleep)
    recovery = body.recovery + jnp.where(is_well, 1 / pace, -pace)
    recovery, heals = passes(recovery, STEPS_TO_HEAL, -STEPS_TO_WEAKEN)
    health = jnp.clip(body.health + heals, 0, FULL)
    after = Body(health, food, drink, energy, recovery, hunger, thirst, fatigue, is_asleep)
    return game.replace(body=after).earn(body.is_asleep & is_rested, "wake_up")
