"""What each robot sees, and what a central critic does."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.cooperation.bit_fields import unpacked
from jaxenv.envs.cooperation.warehouse.state import WarehouseState, at, rows_of

# The bits of a cell that is seen. Four of direction lie between the first two.
_ROBOT, _SHELF, _REQUESTED, _BITS_A_CELL = 1, 32, 64, 7
_OWN_WIDTHS = 8, 8, 1, 1, 1, 1, 1, 1


class Sensors(NamedTuple):
    is_bay: np.ndarray
    reach: int
    normalises: bool

    def highest(self, robots: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the upper bounds of a robot's observation, and of the global state."""
        own = np.ones(len(_OWN_WIDTHS))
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
        widths = [_OWN_WIDTHS, *[(1,) * _BITS_A_CELL] * side**2]
        return self._scaled(unpacked(jnp.column_stack([self._own(state), cells]), widths))

    def overall(self, state: WarehouseState) -> jax.Array:
        words = self._own(state) | jnp.int32(state.robots.load_is_requested) << sum(_OWN_WIDTHS)
        robots = self._scaled(unpacked(words[:, None], [(*_OWN_WIDTHS, 1)]))
        y, x = jnp.asarray(np.argwhere(self.is_bay).T, jnp.int32)
        bays = (jnp.float32(at(rows, x, y)) for rows in (state.shelves, state.requested))
        return jnp.concatenate([robots.ravel(), *bays])

    @property
    def _corner(self) -> list[int]:
        return [max(side - 1, 1) for side in self.is_bay.shape[::-1]]

    def _own(self, state: WarehouseState) -> jax.Array:
        robots = state.robots
        is_in_corridor = ~at(rows_of(self.is_bay), robots.x, robots.y)
        flags = jnp.int32(robots.is_loaded) | 2 << robots.direction | jnp.int32(is_in_corridor) << 5
        return robots.x | robots.y << 8 | flags << 16

    def _scaled(self, numbers: jax.Array) -> jax.Array:
        """Bring each row's x and y to at most 1, if it normalises."""
        if not self.normalises:
            return numbers
        divisors = np.array([[*self._corner, *[1] * (numbers.shape[1] - 2)]], np.float32)
        return jnp.minimum(numbers / divisors, 1)
