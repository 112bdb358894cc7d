"""How creatures choose a direction, and how they keep out of each other's way."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Action
from jaxenv.envs.craftax.places import Place, join, step
from jaxenv.ops import computed_once
from jaxenv.specs import ranks

# Each creature has two bits of a word as it moves.
MOST_CREATURES = 16
STEPS_BETWEEN_BITES, STEPS_BETWEEN_SHOTS = 5, 4


def wander(luck: Luck, is_passive: jax.Array) -> Place:
    """Half of a passive creature's eight choices are no direction at all."""
    return step(Action.LEFT + jnp.where(is_passive, luck.wander, luck.wander & 3))


def towards(gap: Place, luck: Luck) -> Place:
    """Return the step that shortens the longer side of a gap."""
    rows, columns = abs(gap.row), abs(gap.column)
    sideways = (columns > rows) | ((columns == rows) & luck.goes_sideways)
    return Place(
        jnp.where(sideways, 0, jnp.sign(gap.row)), jnp.where(sideways, jnp.sign(gap.column), 0)
    )


def take_turns(
    place: Place,
    goal: Place,
    tries: jax.Array,
    is_present: jax.Array,
    is_in_the_way: jax.Array,
    stays: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Return who moves, as each goes in turn, and who is then in the way of others.

    Only the cells that they leave and those that they want matter. So these spots, with a bit
    each, stand for a whole map of taken cells. Spots on the same cell change together.
    """
    count, spots = len(tries), join(place, goal)
    alike = computed_once(ranks.as_word(spots[:, None].is_at(spots[None, :])))
    taken = jnp.uint32(0)
    for slot in range(count):
        taken |= jnp.where(is_in_the_way[slot], alike[slot], 0)
    moves = jnp.uint32(0)
    for slot in range(count):
        here, there = alike[slot], alike[count + slot]
        goes = tries[slot] & (taken & there == 0)
        taken &= ~jnp.where(is_present[slot], here, 0)
        taken |= jnp.where(stays[slot], jnp.where(goes, there, here), 0)
        moves |= goes.astype(jnp.uint32) << slot
    moves, taken = computed_once((moves, taken))
    has_moved = moves >> jnp.arange(count, dtype=jnp.uint32) & 1 == 1
    return has_moved, stays & (taken & jnp.where(has_moved, alike[count:], alike[:count]) != 0)
