"""New creatures appear near the player: cows on grass, skeletons in caves, zombies on either."""

import jax.numpy as jnp

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.constants import Constants, daylight, kinds
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Block, Kind
from jaxenv.envs.craftax.state import Game, first
from jaxenv.ops import once, select

# A kind, in the order of their turns: the blocks that it appears on, and its least distance.
_HABITATS = {
    Kind.COW: ((Block.GRASS,), 4),
    Kind.ZOMBIE: ((Block.GRASS, Block.PATH), 10),
    Kind.SKELETON: ((Block.PATH,), 10),
}


def spawn(rules: Constants, game: Game, luck: Luck) -> Game:
    darkness = 1 - daylight(rules, game.time)
    by_night = jnp.float32(rules.spawn_zombie_night_chance) * darkness**2
    chances_and_healths = {
        Kind.COW: (rules.spawn_cow_chance, rules.cow_health),
        Kind.ZOMBIE: (jnp.float32(rules.spawn_zombie_base_chance) + by_night, rules.zombie_health),
        Kind.SKELETON: (rules.spawn_skeleton_chance, rules.skeleton_health),
    }
    creatures = game.creatures
    in_range = cells.within(game.place, jnp.int32(rules.mob_despawn_distance) - 1)
    free = once(in_range & ~cells.several(creatures.place, creatures.is_in_the_way))
    for kind, (grounds, least_distance) in _HABITATS.items():
        chance, health = chances_and_healths[kind]
        is_of_kind = kinds(rules) == kind
        fit = free & game.world.cells_of(*grounds) & ~cells.within(game.place, least_distance - 1)
        place, has_room = once(cells.draw(once(fit), luck.spawn_place[kind]))
        slot = first(is_of_kind & ~creatures.is_present)
        is_new = slot & has_room & (luck.spawn[kind] < jnp.float32(chance))
        # With no slot free, the original marks the cell of the kind's first creature as taken.
        is_marked = is_new | (first(is_of_kind) & ~slot.any())
        creatures = creatures.replace(
            place=select(is_new, place, creatures.place),
            health=jnp.where(is_new, jnp.int32(health), creatures.health),
            is_present=creatures.is_present | is_new,
            is_in_the_way=creatures.is_in_the_way | is_marked,
        )
        marked = select(slot.any(), place, creatures.place[is_of_kind.argmax()])
        free &= ~cells.one(marked, is_marked.any())
    return game.replace(creatures=creatures)
