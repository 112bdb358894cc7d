"""Cows wander, zombies chase and bite, and skeletons keep their distance and shoot."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import arrows
from jaxenv.envs.craftax.constants import Constants, kinds
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import WALKABLE, Action, Kind
from jaxenv.envs.craftax.places import Place, joined, step
from jaxenv.envs.craftax.state import Creatures, Game
from jaxenv.envs.craftax.world import is_any
from jaxenv.ops import computed_once, select
from jaxenv.specs import ranks

_BITE, _BITE_IN_SLEEP = 2, 7
_STEPS_BETWEEN_BITES, _STEPS_BETWEEN_SHOTS = 5, 4


def act(rules: Constants, game: Game, luck: Luck) -> Game:
    creatures, kind = game.creatures, kinds(rules)
    is_zombie, is_skeleton = kind == Kind.ZOMBIE, kind == Kind.SKELETON
    distance = creatures.place.distance(game.place)
    towards = _towards(game.place - creatures.place, luck.goes_sideways)

    # Half of a cow's eight choices are no direction at all.
    aimless = step(Action.LEFT + jnp.where(kind == Kind.COW, luck.wander, luck.wander & 3))
    chases = is_zombie & (distance < 10) & (luck.whim < 0.75)
    has_a_plan = is_skeleton & (luck.whim > 0.85)
    goal = creatures.place + select(chases | (has_a_plan & (distance >= 10)), towards, aimless)
    goal = computed_once(select(has_a_plan & (distance <= 3), creatures.place - towards, goal))

    is_ready = creatures.is_present & (creatures.cooldown == 0)
    bites = is_ready & is_zombie & (distance == 1)
    aims = is_ready & is_skeleton & (distance >= 4) & (distance <= 5)
    is_open = is_any(game.world.at(goal), *WALKABLE) & ~goal.is_at(game.place)
    stays = creatures.is_present & (distance < jnp.int32(rules.mob_despawn_distance))
    moves, is_in_the_way = _take_turns(
        creatures, goal, computed_once(is_open & ~bites & ~aims), stays
    )
    shoots = aims | (is_ready & is_skeleton & (distance <= 3) & ~moves)

    cooldown = jnp.where(bites, _STEPS_BETWEEN_BITES, jnp.maximum(creatures.cooldown - 1, 0))
    moved = creatures.replace(
        place=select(moves, goal, creatures.place),
        cooldown=jnp.where(shoots, _STEPS_BETWEEN_SHOTS, cooldown),
        is_present=stays,
        is_in_the_way=is_in_the_way,
    )
    for slot in is_skeleton.nonzero()[0]:
        game = arrows.shoot(game, shoots[slot], creatures.place[slot], towards[slot])
    return _bitten(game.replace(creatures=moved), bites.sum(dtype=jnp.int32))


def _towards(gap: Place, goes_sideways: jax.Array) -> Place:
    """Return the step that shortens the longer side of a gap."""
    rows, columns = abs(gap.row), abs(gap.column)
    sideways = (columns > rows) | ((columns == rows) & goes_sideways)
    return Place(
        jnp.where(sideways, 0, jnp.sign(gap.row)), jnp.where(sideways, jnp.sign(gap.column), 0)
    )


def _take_turns(
    creatures: Creatures, goal: Place, tries: jax.Array, stays: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return who moves, as each goes in turn, and who is then in the way of others.

    Only the cells that they leave and those that they want matter. So these spots, with a bit
    each, stand for a whole map of taken cells. Spots on the same cell change together.
    """
    count, spots = len(tries), joined(creatures.place, goal)
    alike = computed_once(ranks.as_word(spots[:, None].is_at(spots[None, :])))
    taken = jnp.uint32(0)
    for slot in range(count):
        taken |= jnp.where(creatures.is_in_the_way[slot], alike[slot], 0)
    moves = jnp.uint32(0)
    for slot in range(count):
        here, there = alike[slot], alike[count + slot]
        goes = tries[slot] & (taken & there == 0)
        taken &= ~jnp.where(creatures.is_present[slot], here, 0)
        taken |= jnp.where(stays[slot], jnp.where(goes, there, here), 0)
        moves |= goes.astype(jnp.uint32) << slot
    moves, taken = computed_once((moves, taken))
    has_moved = moves >> jnp.arange(count, dtype=jnp.uint32) & 1 == 1
    return has_moved, stays & (taken & jnp.where(has_moved, alike[count:], alike[:count]) != 0)


def _bitten(game: Game, bites: jax.Array) -> Game:
    """The first bite wakes a sleeper, so only that one is worse."""
    body = game.body
    wakes = body.is_asleep & (bites > 0)
    damage = _BITE * bites + (_BITE_IN_SLEEP - _BITE) * jnp.int32(wakes)
    hurt = game.with_body(health=body.health - damage, is_asleep=body.is_asleep & ~wakes)
    return hurt.earn(wakes, "wake_up")
