"""What happens when a cook uses what is ahead, and as time passes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.envs.cooperation.overcooked.cells import CONTENTS, field, has, one, read

FULL_POT = 3


class Use(NamedTuple):
    """The cell ahead and the cook's hands afterwards, and which of the notable things was done."""

    cell: jax.Array
    held: jax.Array
    pots_onion: jax.Array
    takes_dish: jax.Array
    takes_soup: jax.Array
    serves: jax.Array


def use(cell: jax.Array, held: jax.Array, acts: jax.Array, cook_time: Any, lights: bool) -> Use:
    """Return what comes of it if the cook `acts`. An empty hand starts a pot if it `lights`."""

    def at(furniture: str) -> jax.Array:
        return acts & has(cell, furniture)

    contents, is_free = cell & field(*CONTENTS), held == 0
    has_room = ~has(cell, "onions_in_soup") & (read(cell, "onions_in_pot") < FULL_POT)
    swaps = at("counter") & (is_free | (contents == 0))
    pots_onion = at("pot") & has(held, "onion") & has_room
    takes_soup = at("pot") & has(held, "dish") & has(cell, "done")
    takes_dish = at("dishes") & is_free
    hands_in = at("serving") & has(held, "done")
    starts_pot = at("pot") & is_free & has(cell, "onions_in_pot") & lights

    left = jnp.where(swaps, held, jnp.where(takes_soup, 0, contents))
    left += jnp.where(pots_onion, one("onions_in_pot"), 0)
    after = jnp.where(starts_pot, lit(cell, cook_time), cell - contents + left)
    in_hand = jnp.where(swaps | takes_soup, contents, jnp.where(pots_onion | hands_in, 0, held))
    in_hand += jnp.where(takes_dish, one("dish"), 0)
    in_hand += jnp.where(at("onions") & is_free, one("onion"), 0)
    serves = hands_in & (read(held, "onions_in_soup") == FULL_POT)
    return Use(after, in_hand, pots_onion, takes_dish, takes_soup, serves)


def lit(pots: jax.Array, cook_time: Any) -> jax.Array:
    soup = read(pots, "onions_in_pot") * one("onions_in_soup")
    return pots & ~field("onions_in_pot") | soup | cook_time * one("time_left")


def simmered(cells: jax.Array) -> jax.Array:
    is_last = read(cells, "time_left") == 1
    cells -= jnp.where(has(cells, "time_left"), one("time_left"), 0)
    return cells | jnp.where(is_last, one("done"), 0)


def is_under_way(cells: jax.Array) -> jax.Array:
    """Return which are pots that will want a dish. The original leaves out a full, unlit one."""
    onions = read(cells, "onions_in_pot")
    return has(cells, "pot") & (has(cells, "onions_in_soup") | ((onions > 0) & (onions < FULL_POT)))
