"""What each robot sees, and what a central critic does."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.cooperation.warehouse.state import WarehouseState, at, rows_of
from jaxenv.ops import once

# The bits of a cell that is seen. Four of direction lie between the first two.
_ROBOT, _SHELF, _REQUESTED, _BITS_A_CELL = 1, 32, 64, 7
_OWN_NUMBERS = 8


class Sensors(NamedTuple):
    is_bay: np.ndarray
    reach: int
    normalises: bool

    def highest(self, robots: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the upper bounds of a robot's observation, and of the global state."""
        own = np.ones(_OWN_NUMBERS)
        own[:2] = 1 if self.normalises else self._corner
        around = np.ones(_BITS_A_CELL * (2 * self.reach + 1) ** 2)
        overall = np.append(np.tile([*own, 1], robots), np.ones(2 * self.is_bay.sum()))
        return np.append(own, around), overall

    def each_robots(self, state: WarehouseState) -> jax.Array:
        robots, side = state.robots, 2 * self.reach + 1
        down, across = np.indices((side, side), np.int32).reshape(2, 1, -1) - self.reach
        x, y = robots.x[:, None] + across, robots.y[:, None] + down
        shelves, requests = at(state.shelves, x, y), at(state.requested, x, y)
        # The original shows "up" where there is no robot.
        cells = 2 + _SHELF * jnp.int32(shelves) + _REQUESTED * jnp.int32(requests)
        loads = _SHELF * jnp.int32(robots.is_loaded)
        loads += _REQUESTED * jnp.int32(robots.load_is_requested)
        shown = _ROBOT + (2 << robots.direction) - 2 + loads
        for its_x, its_y, bits in zip(robots.x, robots.y, shown, strict=True):
            cells += jnp.where((x == its_x) & (y == its_y), bits, 0)
        around = _unpacked(once(cells), _BITS_A_CELL).reshape(len(x), -1)
        return jnp.concatenate([self._own(state), around], axis=1)

    def overall(self, state: WarehouseState) -> jax.Array:
        robots = jnp.column_stack([self._own(state), jnp.float32(state.robots.load_is_requested)])
        y, x = jnp.asarray(np.argwhere(self.is_bay).T, jnp.int32)
        bays = (jnp.float32(at(rows, x, y)) for rows in (state.shelves, state.requested))
        return jnp.concatenate([robots.ravel(), *bays])

    @property
    def _corner(self) -> list[int]:
        return [max(side - 1, 1) for side in self.is_bay.shape[::-1]]

    def _own(self, state: WarehouseState) -> jax.Array:
        robots = state.robots
        place = jnp.stack([robots.x, robots.y], axis=1).astype(jnp.float32)
        if self.normalises:
            place = jnp.minimum(place / np.float32([self._corner]), 1)
        is_in_corridor = ~at(rows_of(self.is_bay), robots.x, robots.y)
        flags = jnp.int32(robots.is_loaded) + (2 << robots.direction)
        flags += jnp.int32(is_in_corridor) << 5
        return jnp.concatenate([place, _unpacked(flags, _OWN_NUMBERS - 2)], axis=1)


def _unpacked(words: jax.Array, bits: int) -> jax.Array:
    shifts = jnp.arange(bits, dtype=jnp.int32).reshape((1,) * words.ndim + (-1,))
    return (words[..., None] >> shifts & 1).astype(jnp.float32)
