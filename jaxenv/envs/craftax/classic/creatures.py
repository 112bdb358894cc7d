"""Cows wander, zombies chase and bite, and skeletons keep their distance and shoot."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import moving
from jaxenv.envs.craftax.classic import arrows
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import WALKABLE, Kind
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.luck import Luck
from jaxenv.ops import computed_once, select

_BITE, _BITE_IN_SLEEP = 2, 7


def act(rules: Constants, game: Game, luck: Luck) -> Game:
    creatures, kind = game.creatures, kinds(rules)
    is_zombie, is_skeleton = kind == Kind.ZOMBIE, kind == Kind.SKELETON
    distance = creatures.place.distance(game.place)
    towards = moving.towards(game.place - creatures.place, luck)

    aimless = moving.wander(luck, kind == Kind.COW)
    chases = is_zombie & (distance < 10) & (luck.whim < 0.75)
    has_a_plan = is_skeleton & (luck.whim > 0.85)
    goal = creatures.place + select(chases | (has_a_plan & (distance >= 10)), towards, aimless)
    goal = computed_once(select(has_a_plan & (distance <= 3), creatures.place - towards, goal))

    is_ready = creatures.is_present & (creatures.cooldown == 0)
    bites = is_ready & is_zombie & (distance == 1)
    aims = is_ready & is_skeleton & (distance >= 4) & (distance <= 5)
    is_open = is_any(game.world.at(goal), *WALKABLE) & ~goal.is_at(game.place)
    stays = creatures.is_present & (distance < jnp.int32(rules.mob_despawn_distance))
    tries = computed_once(is_open & ~bites & ~aims)
    moves, is_in_the_way = moving.take_turns(
        creatures.place, goal, tries, creatures.is_present, creatures.is_in_the_way, stays
    )
    shoots = aims | (is_ready & is_skeleton & (distance <= 3) & ~moves)

    cooldown = jnp.where(bites, moving.STEPS_BETWEEN_BITES, jnp.maximum(creatures.cooldown - 1, 0))
    moved = creatures.replace(
        place=select(moves, goal, creatures.place),
        cooldown=jnp.where(shoots, moving.STEPS_BETWEEN_SHOTS, cooldown),
        is_present=stays,
        is_in_the_way=is_in_the_way,
    )
    for slot in is_skeleton.nonzero()[0]:
        game = arrows.shoot(game, shoots[slot], creatures.place[slot], towards[slot])
    return _take_bites(game.replace(creatures=moved), bites.sum(dtype=jnp.int32))


def _take_bites(game: Game, bites: jax.Array) -> Game:
    """The first bite wakes a sleeper, so only that one is worse."""
    body = game.body
    wakes = body.is_asleep & (bites > 0)
    damage = _BITE * bites + (_BITE_IN_SLEEP - _BITE) * jnp.int32(wakes)
    hurt = game.with_body(health=body.health - damage, is_asleep=body.is_asleep & ~wakes)
    return hurt.earn(wakes, "wake_up")
