"""Plants ripen with age, and again after each harvest. Nothing ever removes one.

On the map a plant is always `Block.PLANT`, and its age says whether it is ripe.
"""

from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.core.struct import Record
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select

# The age in a slot that has no plant.
FREE = -1


class Plants(Record):
    """A slot for each of an episode's first plants, with its steps since sowing or harvest."""

    place: Place
    age: jax.Array

    @classmethod
    def none(cls, slots: int) -> Self:
        return cls(Place.filled(slots), jnp.full(slots, FREE, jnp.int32))

    def are_ripe(self, ripening_steps: Any) -> jax.Array:
        return self.age >= jnp.int32(ripening_steps)

    def grow(self) -> Self:
        return self.replace(age=jnp.where(self.age == FREE, FREE, self.age + 1))

    def sow(self, happens: jax.Array, place: Place) -> "Plants":
        """Begin to count a plant's age. With no slot free, it will never ripen."""
        place, happens = computed_once((place, happens))
        return select(happens & first(self.age == FREE), Plants(place, jnp.int32(0)), self)

    def harvest(
        self, tries: jax.Array, place: Place, ripening_steps: Any
    ) -> tuple[Self, jax.Array]:
        """Return the plants, and whether one at this place gave fruit."""
        is_picked = tries & self.place.is_at(place) & self.are_ripe(ripening_steps)
        return self.replace(age=jnp.where(is_picked, 0, self.age)), is_picked.any()
