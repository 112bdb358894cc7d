"""All that there is to know about a game in progress."""

from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.core.struct import Record
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.places import Place, step
from jaxenv.envs.craftax.plants import Plants


class Body(Record):
    """Four levels from 0 to 9, and for each a clock that says how near its next change is."""

    health: jax.Array
    food: jax.Array
    drink: jax.Array
    energy: jax.Array
    recovery: jax.Array
    hunger: jax.Array
    thirst: jax.Array
    fatigue: jax.Array
    is_asleep: jax.Array


class Creatures(Record):
    """A slot for each zombie, cow and skeleton that there may be at once.

    Attributes:
        place: Where it is. One that is absent still wanders, unseen.
        health: What it can still take. One that is absent but has health can come back.
        cooldown: The steps until it may attack.
        is_present: Whether it is in the game.
        is_in_the_way: Whether others know that its cell is taken. That differs from `is_present`
            only after two have shared a cell.
    """

    place: Place
    health: jax.Array
    cooldown: jax.Array
    is_present: jax.Array
    is_in_the_way: jax.Array

    def obstruct(self, place: Place) -> jax.Array:
        return (self.is_in_the_way & self.place.is_at(place)).any()


class Arrows(Record):
    """A slot for each arrow. One that is absent still flies on, unseen."""

    place: Place
    heading: Place
    is_present: jax.Array


class Game(Record):
    """The state. `inventory` is in the order of `ITEMS`, and `achievements` has a bit for each."""

    world: Grid
    place: Place
    facing: jax.Array
    body: Body
    inventory: jax.Array
    achievements: jax.Array
    creatures: Creatures
    arrows: Arrows
    plants: Plants
    time: jax.Array

    @property
    def ahead(self) -> Place:
        return self.place + step(self.facing)

    def earn(self, happens: jax.Array, achievement: str) -> Self:
        bit = happens.astype(jnp.int32) << ACHIEVEMENTS.index(achievement)
        return self.replace(achievements=self.achievements | bit)

    def with_body(self, **changes: Any) -> Self:
        return self.replace(body=self.body.replace(**changes))
