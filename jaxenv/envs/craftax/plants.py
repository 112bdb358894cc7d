"""Plants ripen with age, and again after each harvest. Nothing ever removes one."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.constants import Constants
from jaxenv.envs.craftax.state import Game, Plants, first
from jaxenv.ops import computed_once, select

# The age in a slot that has no plant.
FREE = -1


def are_ripe(rules: Constants, plants: Plants) -> jax.Array:
    return plants.age >= jnp.int32(rules.ripening_steps)


def grow(game: Game) -> Game:
    age = game.plants.age
    return game.replace(plants=game.plants.replace(age=jnp.where(age == FREE, FREE, age + 1)))


def sow(game: Game, happens: jax.Array) -> Game:
    """Begin to count the age of the plant ahead. With no slot free, it will never ripen."""
    ahead, happens = computed_once((game.ahead, happens))
    is_new = happens & first(game.plants.age == FREE)
    return game.replace(plants=select(is_new, Plants(ahead, jnp.int32(0)), game.plants))


def harvest(rules: Constants, game: Game, acts: jax.Array) -> tuple[Game, jax.Array]:
    """Return the game, and whether the plant ahead gave fruit."""
    plants = game.plants
    is_picked = acts & plants.place.is_at(game.ahead) & are_ripe(rules, plants)
    picked = plants.replace(age=jnp.where(is_picked, 0, plants.age))
    return game.replace(plants=picked), is_picked.any()
