"""Going from floor to floor. Floors are independent, so each is made when it is first entered."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core import keys
from jaxenv.core.transforms import largest_under_vmap
from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.full import achievements, dungeons, landscapes
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.state import Floor, Game, Land
from jaxenv.envs.craftax.names import Action
from jaxenv.ops import select

STYLES = {
    None: landscapes.OVERWORLD,
    "enter_dungeon": dungeons.DUNGEON,
    "enter_gnomish_mines": landscapes.GNOMISH_MINES,
    "enter_sewers": dungeons.SEWERS,
    "enter_vault": dungeons.VAULT,
    "enter_troll_mines": landscapes.TROLL_MINES,
    "enter_fire_realm": landscapes.FIRE_REALM,
    "enter_ice_realm": landscapes.ICE_REALM,
    "enter_graveyard": landscapes.GRAVEYARD,
}
"""The floors from the top, by the achievement for entering each."""


def is_cleared(rules: Constants, game: Game) -> jax.Array:
    """Return whether enough monsters have died on this floor for its ladder down to be open."""
    return (game.depth == 0) | (game.floor.kills >= jnp.int32(rules.kills_to_descend))


def climb(rules: Constants, game: Game, trade: jax.Array) -> Game:
    descent = jnp.int32(trade == Action.DESCEND) - jnp.int32(trade == Action.ASCEND)

    def change_floors(game: Game) -> Game:
        """Under `vmap` every lane does this if one must, and the others stay where they are."""
        depth, words = game.depth + descent, pack(game.floor)
        others = lax.dynamic_update_index_in_dim(game.other_floors, words, game.depth, axis=0)
        floor = only_if(
            depth > game.deepest,
            lambda _: Floor.untouched(rules, make_land(game.seed, depth)),
            unpack(take_nearest(others, depth), like=game.floor),
        )
        arrival = select(descent > 0, floor.land.way_up, floor.land.way_down)
        prize = take_nearest(achievements.tabulate(list(STYLES)), depth)
        is_first_visit = (prize & ~game.achievements).any()
        return (
            game.replace(
                floor=floor,
                depth=depth,
                other_floors=others,
                deepest=jnp.maximum(game.deepest, depth),
                place=select(descent == 0, game.place, arrival),
            )
            .earn(is_first_visit, prize)
            .gain(xp=is_first_visit)
        )

    return only_if(largest_under_vmap(descent != 0), change_floors, game)


def make_land(seed: jax.Array, depth: jax.Array) -> Land:
    """Return a floor below the overworld."""
    key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl=keys.FLAT), depth)
    is_dungeon = [isinstance(style, dungeons.Style) for style in STYLES.values()]
    return lax.cond(
        take_nearest(np.array(is_dungeon), depth),
        lambda: dungeons.generate(look_up_style(dungeons.DUNGEON, depth), dungeons.Plan.draw(key)),
        lambda: landscapes.generate(
            look_up_style(landscapes.OVERWORLD, depth), landscapes.draw_seeds(key)
        ),
    )


def pack(floor: Floor) -> jax.Array:
    """Return a floor as a row of words, so that storing it takes one operation."""

    def as_words(part: jax.Array) -> jax.Array:
        return (
            jnp.uint32(part) if part.dtype == bool else lax.bitcast_convert_type(part, jnp.uint32)
        )

    return jnp.concatenate([as_words(part).ravel() for part in jax.tree.leaves(floor)])


def unpack(words: jax.Array, like: Floor) -> Floor:
    def as_part(words: jax.Array, part: jax.Array) -> jax.Array:
        words = words.reshape(part.shape)
        return words != 0 if part.dtype == bool else lax.bitcast_convert_type(words, part.dtype)

    parts, outline = jax.tree.flatten(like)
    ends = list(itertools.accumulate(part.size for part in parts))
    return jax.tree.unflatten(outline, map(as_part, jnp.split(words, ends[:-1]), parts))


def look_up_style(stand_in: Any, depth: jax.Array) -> Any:
    """Return the style of a floor, or a stand-in if it is made in the other way."""
    styles = [each if type(each) is type(stand_in) else stand_in for each in STYLES.values()]

    def choose(*numbers: Any) -> jax.Array:
        dtype = {bool: bool, int: np.int32, float: np.float32}[type(numbers[0])]
        return take_nearest(np.array(numbers, dtype), depth)

    return jax.tree.map(choose, *styles)
