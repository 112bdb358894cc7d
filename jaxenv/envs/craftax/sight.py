"""Which cell of the player's view shows each thing that moves."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import union
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once


class Sight(NamedTuple):
    """The rectangle around the player. Its cells are numbered row by row."""

    rows: int
    columns: int

    def corner(self, player: Place) -> Place:
        return player - Place(self.rows // 2, self.columns // 2)

    def number(self, offset: Place) -> jax.Array:
        """Return which cell lies at an offset from the corner, or -1 if none does."""
        row, column = offset.row, offset.column
        is_in_view = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        return jnp.where(is_in_view, row * self.columns + column, -1)

    def show(self, offset: Place, is_present: jax.Array, kind: Any, flicker: bool) -> jax.Array:
        """Return the cell in which each slot is seen, or -1."""
        offset, is_present = computed_once((offset, is_present))
        shown = jnp.where(is_present, self.number(offset), -1)
        if not flicker:
            return shown
        # The original writes each slot in turn, and a 0 for one that is absent or out of view.
        shown, written = computed_once((shown, self.number(offset.wrap(*self))))
        erases = (kind[:, None] == kind[None, :]) & ~np.tri(len(kind), dtype=bool)
        is_erased = union(
            erases[:, slot] & (shown == cell) for slot, cell in enumerate(jnp.unstack(written))
        )
        return jnp.where(is_erased, -1, shown)
