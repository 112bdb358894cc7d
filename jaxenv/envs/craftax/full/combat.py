"""Blows that the player deals and takes. A damage has a part for each `Element`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest, union
from jaxenv.envs.craftax.full import achievements, bestiary
from jaxenv.envs.craftax.full.names import Element, Role
from jaxenv.envs.craftax.full.state import Game

_SWORD_DAMAGES = np.array([1, 2, 3, 5, 8], np.float32)
_GRAVEYARD_FACTOR = 1.5


def sword_damage(game: Game) -> jax.Array:
    base = take_nearest(_SWORD_DAMAGES, game.has("sword"))
    enchanted = 0.5 * base * bonus(game, "intelligence", 0.05)
    fire, ice = (
        jnp.where(game.has("sword_enchantment") == each, enchanted, 0)
        for each in (Element.FIRE, Element.ICE)
    )
    return jnp.stack([base * bonus(game, "strength", 0.25), fire, ice])


def bonus(game: Game, attribute: str, each_level: float) -> jax.Array:
    """Return a factor that is 1 at an attribute's first level."""
    return 1 + each_level * jnp.float32(game.has(attribute) - 1)


def strike(game: Game, is_hit: jax.Array, damage: jax.Array, eats: bool) -> tuple[Game, jax.Array]:
    """Return the game after a blow to at most one creature, and whether that left any meat.

    Only a player who `eats` earns the achievement for a passive creature.
    """
    creatures = game.floor.creatures
    kind = union(jnp.where(is_hit, creatures.kind, 0))
    loss = _after_defence(damage, bestiary.look_up("defence", kind))
    health = jnp.where(is_hit, creatures.health - loss, creatures.health)
    dies = is_hit & (health <= 0)
    has_killed, is_passive = union(dies), Role.of(kind) == Role.PASSIVE
    prizes = achievements.tabulate([each.achievement for each in bestiary.CREATURES])
    game = game.with_floor(
        creatures=creatures.replace(health=health, is_present=creatures.is_present & ~dies),
        kills=game.floor.kills + jnp.int32(has_killed & ~is_passive),
    )
    game = game.earn(has_killed & (eats | ~is_passive), take_nearest(prizes, kind))
    return game, has_killed & is_passive


def hurt(game: Game, happens: jax.Array, damage: jax.Array) -> Game:
    """Any blow ends sleep and rest."""
    body, pieces = game.body, game.armour_enchantments
    defence = [
        sum(0.1 * jnp.float32(game.armour)),
        *(sum(0.2 * jnp.float32(pieces == each)) for each in (Element.FIRE, Element.ICE)),
    ]
    loss = _after_defence(
        jnp.where(game.is_in_graveyard, _GRAVEYARD_FACTOR * damage, damage), defence
    )
    return game.with_body(
        health=body.health - jnp.where(happens, loss, 0),
        is_asleep=body.is_asleep & ~happens,
        is_resting=body.is_resting & ~happens,
    )


def _after_defence(damage: jax.Array, defence: Any) -> Any:
    return sum((1 - share) * part for part, share in zip(damage, defence, strict=True))
