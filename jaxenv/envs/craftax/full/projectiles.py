"""Arrows and spells fly straight, over water and lava too. They hit on their cell or the next."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.flight import strike
from jaxenv.envs.craftax.full import bestiary, combat
from jaxenv.envs.craftax.full.names import OPEN, Element, Projectile, Role
from jaxenv.envs.craftax.full.state import Game, Projectiles
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Action
from jaxenv.envs.craftax.places import Place, step
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select

_SHOTS = {
    Action.SHOOT_ARROW: Projectile.ARROW2,
    Action.CAST_FIREBALL: Projectile.FIREBALL,
    Action.CAST_ICEBALL: Projectile.ICEBALL,
}


def launch(
    slots: Projectiles, happens: jax.Array, start: Place, heading: Place, kind: Any
) -> Projectiles:
    """Put one in the first free slot, if there is one."""
    is_new = happens & first(~slots.is_present)
    return select(is_new, Projectiles(start, heading, kind, is_new), slots)


def shoot(game: Game, trade: jax.Array) -> Game:
    species = sum(jnp.where(trade == action, each, jnp.int32(0)) for action, each in _SHOTS.items())
    kind, shoots = Role.PLAYER_PROJECTILE + species, is_any(trade, *_SHOTS)
    slots = launch(game.floor.player_projectiles, shoots, game.place, step(game.facing), kind)
    return game.with_floor(player_projectiles=slots)


def fly(game: Game) -> Game:
    game = only_if(game.floor.mob_projectiles.is_present.any(), _meet_the_player, game)
    game = only_if(game.floor.player_projectiles.is_present.any(), _meet_creatures, game)
    theirs, ours = game.floor.mob_projectiles, game.floor.player_projectiles
    return game.with_floor(
        mob_projectiles=theirs.replace(place=theirs.place + theirs.heading),
        player_projectiles=ours.replace(place=ours.place + ours.heading),
    )


def _meet_the_player(game: Game) -> Game:
    """Creatures stop these unharmed."""
    flying, creatures = computed_once((game.floor.mob_projectiles, game.floor.creatures))
    goal = flying.place + flying.heading
    blocks, is_open = strike(game.land.blocks, goal, flying.is_present, OPEN)
    hits = flying.is_present & (flying.place.is_at(game.place) | goal.is_at(game.place))
    for slot, damage in enumerate(bestiary.projectile_damage(flying.kind)):
        game = combat.hurt(game, hits[slot], damage)
    flies_on = flying.is_present & is_open & ~hits & ~jax.vmap(creatures.at)(goal).any(axis=1)
    game = game.with_land(blocks=blocks)
    return game.with_floor(mob_projectiles=flying.replace(is_present=flies_on))


def _meet_creatures(game: Game) -> Game:
    flying = game.floor.player_projectiles
    goal = flying.place + flying.heading
    damages = jax.vmap(_find_damage, (None, 0))(game, flying.kind)
    have_hit = []
    for slot, damage in enumerate(damages):
        here, there = (game.floor.creatures.at(each[slot]) for each in (flying.place, goal))
        is_hit = computed_once(flying.is_present[slot] & jnp.where(here.any(), here, there))
        game, _ = combat.strike(game, is_hit, damage, eats=False)
        have_hit.append(is_hit.any())
    flies_on = flying.is_present & is_any(game.land.blocks.at(goal), *OPEN) & ~jnp.stack(have_hit)
    return game.with_floor(player_projectiles=flying.replace(is_present=flies_on))


def _find_damage(game: Game, kind: jax.Array) -> jax.Array:
    """An enchanted bow adds half of an arrow's damage, in its element."""
    damage, element = bestiary.projectile_damage(kind), np.arange(3, dtype=np.int32)
    is_added = (element == game.has("bow_enchantment")) & (element != Element.PHYSICAL)
    enchanted = damage + jnp.where(is_added, damage[Element.PHYSICAL] / 2, 0)
    return jnp.where(
        kind == Role.PLAYER_PROJECTILE + Projectile.ARROW2,
        enchanted * combat.bonus(game, "dexterity", 0.2),
        damage * combat.bonus(game, "intelligence", 0.5),
    )
