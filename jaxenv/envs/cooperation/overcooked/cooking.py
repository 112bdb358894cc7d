"""What happens when a cook uses what is ahead, and as time passes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.envs.cooperation.overcooked import cells
from jaxenv.envs.cooperation.overcooked.cells import CONTENTS, DISH, ONION, ONIONS, POT, SOUP, TICK


class Use(NamedTuple):
    """The cell ahead and the cook's hands afterwards, and which of the notable things was done."""

    cell: jax.Array
    held: jax.Array
    pots_onion: jax.Array
    takes_dish: jax.Array
    takes_soup: jax.Array
    serves: jax.Array


def use(cell: jax.Array, held: jax.Array, acts: jax.Array, cook_time: int, lights: bool) -> Use:
    """Return what comes of it if the cook `acts`. An empty hand starts a pot if it `lights`."""

    def at(kind: int) -> jax.Array:
        return acts & (cell & cells.KIND == kind)

    contents, is_free = cell & CONTENTS, held == 0
    is_raw = contents & SOUP == 0
    swaps = at(cells.COUNTER) & (is_free | (contents == 0))
    pots_onion = at(POT) & (held == ONION) & (contents < ONIONS)
    starts_pot = at(POT) & is_free & is_raw & (contents > 0) & lights
    takes_soup = at(POT) & (held == DISH) & ~is_raw & (cell < TICK)
    takes_dish = at(cells.DISH_PILE) & is_free
    hands_in = at(cells.HATCH) & (held & SOUP != 0)

    left = jnp.where(swaps, held, jnp.where(takes_soup, 0, contents))
    left += ONION * jnp.int32(pots_onion) + (SOUP + cook_time * TICK) * jnp.int32(starts_pot)
    in_hand = jnp.where(swaps | takes_soup, contents, jnp.where(pots_onion | hands_in, 0, held))
    in_hand += DISH * jnp.int32(takes_dish) + ONION * jnp.int32(at(cells.ONION_PILE) & is_free)
    serves = hands_in & (held == SOUP | ONIONS)
    return Use(cell - contents + left, in_hand, pots_onion, takes_dish, takes_soup, serves)


def with_full_pots_lit(kitchen: jax.Array, cook_time: int) -> jax.Array:
    return kitchen + (SOUP + cook_time * TICK) * jnp.int32(kitchen == POT | ONIONS)


def simmered(kitchen: jax.Array) -> jax.Array:
    return kitchen - TICK * jnp.int32(kitchen >= TICK)


def will_want_a_dish(pot: jax.Array) -> jax.Array:
    """The original leaves out a pot that is full but not yet lit."""
    return (pot != POT) & (pot != POT | ONIONS)
