"""Sleep, rest, hunger, thirst and fatigue, and the health and mana that come back with time."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.clocks import STEPS_TO_HEAL, STEPS_TO_REST, STEPS_TO_WEAKEN, passes
from jaxenv.envs.craftax.full.combat import bonus
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.names import MOST_OF_AN_ITEM
from jaxenv.envs.craftax.full.state import Body, Game, make_inventory
from jaxenv.envs.craftax.names import Action

_STEPS_TO_GAIN_MANA = 30


def can_sleep(game: Game) -> jax.Array:
    return game.body.energy < game.most_of_a_need


def can_rest(game: Game) -> jax.Array:
    body = game.body
    return (body.health < game.most_health) & (body.food > 0) & (body.drink > 0)


def live(rules: Constants, game: Game, action: jax.Array) -> Game:
    """In the graveyard the clocks run, but the player loses nothing to them."""
    body, most, suffers = game.body, game.most_of_a_need, jnp.int32(~game.is_in_graveyard)
    is_asleep = (body.is_asleep | (action == Action.SLEEP)) & can_sleep(game)
    is_resting = (body.is_resting | (action == Action.REST)) & can_rest(game)
    pace, wear = jnp.where(is_asleep, jnp.float32(0.5), 1), bonus(game, "dexterity", -0.125)

    hunger, hungers = passes(body.hunger + pace * wear, rules.hunger_steps)
    thirst, thirsts = passes(body.thirst + pace * wear, rules.thirst_steps)
    fatigue = jnp.where(is_asleep, jnp.minimum(body.fatigue - 1, 0), body.fatigue + wear)
    fatigue, tires = passes(fatigue, rules.fatigue_steps, -STEPS_TO_REST)
    food = jnp.maximum(body.food - hungers * suffers, 0)
    drink = jnp.maximum(body.drink - thirsts * suffers, 0)
    energy = jnp.clip(body.energy - jnp.minimum(tires, suffers), 0, most)

    is_well = (food > 0) & (drink > 0) & ((energy > 0) | is_asleep)
    recovery = body.recovery + jnp.where(is_well, 1 / pace, -pace * jnp.float32(suffers))
    recovery, heals = passes(recovery, STEPS_TO_HEAL, -STEPS_TO_WEAKEN)
    health = jnp.clip(body.health + jnp.float32(heals), 0, game.most_health)

    focus = (body.mana_recovery + 1 / pace) * bonus(game, "intelligence", 0.25)
    focus, gains_mana = passes(focus, _STEPS_TO_GAIN_MANA)
    limits = jnp.where(
        make_inventory(mana=1) > 0, 6 + 3 * game.has("intelligence"), MOST_OF_AN_ITEM
    )
    return game.replace(
        body=Body(
            health,
            food,
            drink,
            energy,
            recovery,
            hunger,
            thirst,
            fatigue,
            focus,
            is_asleep,
            is_resting,
        ),
        inventory=jnp.clip(game.gain(mana=gains_mana).inventory, 0, limits),
    ).earn(body.is_asleep & ~is_asleep, "wake_up")
