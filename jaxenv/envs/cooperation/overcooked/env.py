"""Overcooked as an `Env`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.env import Env, Measured
from jaxenv.core.params import static
from jaxenv.core.tree import take_nearest
from jaxenv.envs.cooperation.overcooked import cells, cooking, drawing, kitchens
from jaxenv.ops import computed_once, fused
from jaxenv.specs import Box, Discrete, EnvSpec

NORTH, SOUTH, EAST, WEST, STAY, INTERACT = range(6)
_ONION_HINT, _DISH_HINT, _SOUP_HINT = 3, 3, 5
_URGENT_STEPS = 40


class Cook(NamedTuple):
    """`place` is an index into the kitchen's cells, and `held` the contents of one, or 0."""

    place: jax.Array
    facing: jax.Array
    held: jax.Array
    shaped_reward: jax.Array


class OvercookedState(NamedTuple):
    """`cells` has a code for each cell, by x and then y. `soups` counts those that were paid."""

    cooks: tuple[Cook, Cook]
    cells: jax.Array
    soups: jax.Array
    time: jax.Array


class Overcooked(Env[OvercookedState], Measured):
    """Two cooks make onion soup, as in `overcooked-ai` 1.1 (Carroll et al., 2019).

    - Agents: two cooks, drawn in blue and teal.
    - Observation: the original's lossless encoding as uint8, by x, y and 26 channels, with the
      observer's channels first.
    - Global state: the first cook's observation, which holds everything.
    - Action: 0 to 3 turn and step north, south, east and west, 4 stays, and 5 uses what is ahead.
      The first cook uses it first. If they would meet or swap, both only turn.
    - Reward: `soup_reward` to both for serving a soup of three onions. An empty hand starts a pot,
      and a soup of fewer onions pays nothing. Each cook also gets `shaping` times its own
      `info["shaped_reward"]`: 3 for potting an onion, 3 for taking a dish that is needed, and 5
      for taking a soup. `info["soups"]` counts the paid soups so far.
    - Start: as the layout shows, facing north. Nothing is random.
    - End: only the time limit.

    `layout` is "cramped_room", "asymmetric_advantages", "coordination_ring", "forced_coordination"
    or "counter_circuit", which the original calls "counter_circuit_o_1order". Or it is text, in
    which X is a counter, P a pot, O onions, D dishes, S the serving hatch, 1 and 2 the cooks, and a
    space or a dot the floor. There are no tomatoes. With `cook_when_full`, a pot starts by itself
    at its third onion and in no other way, as in the 2019 paper and in JaxMARL.
    """

    layout: str = static("cramped_room")
    cook_time: int = static(20, at_least=1, at_most=255)
    cook_when_full: bool = static(False)
    soup_reward: float = 20.0
    shaping: float = 0.0
    max_steps: int | None = static(400)

    def _assign(self, values: dict[str, Any]) -> None:
        if "layout" in values:
            values = values | {"layout": kitchens.tidied(values["layout"])}
        super()._assign(values)

    @property
    def _kitchen(self) -> kitchens.Kitchen:
        return kitchens.built(self.layout)

    @property
    def spec(self) -> EnvSpec:
        high = cells.table(self.cook_time)[: (self.cook_time + 1) * cells.TICK].max(axis=0)
        high = np.maximum(high, 1)
        view = *self._kitchen.cells.shape, len(high)
        return EnvSpec(
            observation=Box(0, high, (2, *view), np.uint8),
            action=Discrete(6, (2,)),
            agents=2,
            global_state=Box(0, high, view, np.uint8),
        )

    def initial(self, key: jax.Array) -> OvercookedState:
        zero = jnp.int32(0)
        first, second = (Cook(jnp.int32(at), zero, zero, zero) for at in self._kitchen.starts)
        return OvercookedState((first, second), jnp.ravel(self._kitchen.cells), zero, zero)

    @fused
    def transition(
        self, key: jax.Array, state: OvercookedState, action: jax.Array
    ) -> tuple[OvercookedState, jax.Array, bool]:
        cooks, kitchen, served = list(state.cooks), state.cells, jnp.int32(0)
        wanted = []
        pots = np.flatnonzero(self._kitchen.cells == cells.POT).astype(np.int32)
        dishes_wanted = cooking.will_want_a_dish(kitchen[pots]).sum(dtype=jnp.int32)
        dishes_out = (kitchen == cells.COUNTER | cells.DISH).sum(dtype=jnp.int32)
        for number, cook in enumerate(state.cooks):
            walks = action[number] < STAY
            facing = jnp.where(walks, action[number], cook.facing)
            dx, dy = _heading(facing)
            ahead = computed_once(cook.place + dx * self._kitchen.cells.shape[1] + dy)
            cell = computed_once(take_nearest(kitchen, ahead))
            wanted.append(jnp.where(walks & (cell == cells.FLOOR), ahead, cook.place))

            acts = action[number] == INTERACT
            use = cooking.use(cell, cook.held, acts, self.cook_time, not self.cook_when_full)
            dishes_held = sum(jnp.int32(each.held == cells.DISH) for each in cooks)
            needs_dish = (dishes_held < dishes_wanted) & (dishes_out == 0)
            hint = _ONION_HINT * jnp.int32(use.pots_onion) + _SOUP_HINT * jnp.int32(use.takes_soup)
            hint += _DISH_HINT * jnp.int32(use.takes_dish & needs_dish)
            cooks[number] = Cook(cook.place, facing, use.held, hint)
            kitchen = jnp.where(self._each_place == ahead, computed_once(use.cell), kitchen)
            dishes_out += (use.cell & cells.DISH) // cells.DISH - (cell & cells.DISH) // cells.DISH
            served += jnp.int32(use.serves)

        swap = (wanted[0] == cooks[1].place) & (wanted[1] == cooks[0].place)
        clash = swap | (wanted[0] == wanted[1])
        first, second = (
            cook._replace(place=jnp.where(clash, cook.place, place))
            for cook, place in zip(cooks, wanted, strict=True)
        )
        if self.cook_when_full:
            kitchen = cooking.with_full_pots_lit(kitchen, self.cook_time)
        soups, time = state.soups + served, state.time + 1
        after = OvercookedState((first, second), cooking.simmered(kitchen), soups, time)
        hints = jnp.float32(self.shaping) * self.info(after)["shaped_reward"]
        return after, jnp.float32(self.soup_reward) * jnp.float32(served) + hints, False

    @fused
    def observe(self, state: OvercookedState) -> jax.Array:
        first = computed_once(self._view(state))
        # The second cook sees the same, with the codes of the two cooks swapped.
        is_cook = first & cells.OWN_COOK == cells.OWN_COOK
        views = computed_once(
            first[None] ^ jnp.arange(2, dtype=jnp.int32)[:, None] & jnp.int32(is_cook)[None]
        )
        return cells.unpacked(views.reshape(self.spec.observation.shape[:-1]), self.cook_time)

    @fused
    def global_state(self, state: OvercookedState) -> jax.Array:
        view = computed_once(self._view(state)).reshape(self._kitchen.cells.shape)
        return cells.unpacked(view, self.cook_time)

    def info(self, state: OvercookedState) -> dict[str, Any]:
        hints = jnp.stack([cook.shaped_reward for cook in state.cooks]).astype(jnp.float32)
        return {"shaped_reward": hints, "soups": state.soups}

    def measures(self, info: dict[str, Any]) -> dict[str, Any]:
        return {"soups": jnp.mean(info["soups"], dtype=jnp.float32)}

    def render(self, state: OvercookedState) -> jax.Array:
        view = self._view(state).reshape(self._kitchen.cells.shape)
        headings = jnp.array([_heading(cook.facing) for cook in state.cooks])
        return drawing.draw(view, headings, self.cook_time)

    @property
    def _each_place(self) -> jax.Array:
        return jnp.arange(self._kitchen.cells.size, dtype=jnp.int32)

    def _view(self, state: OvercookedState) -> jax.Array:
        """Return the cells as the first cook sees them."""
        codes = state.cells
        for kind, cook in zip((cells.OWN_COOK, cells.OTHER_COOK), state.cooks, strict=True):
            shown = computed_once(kind | cook.held | cook.facing * cells.TICK)
            codes = jnp.where(self._each_place == cook.place, shown, codes)
        if self.max_steps is None:
            return codes
        return codes | cells.URGENT * jnp.int32(self.max_steps - state.time < _URGENT_STEPS)


def _heading(facing: jax.Array) -> tuple[jax.Array, jax.Array]:
    dx = jnp.int32(facing == EAST) - jnp.int32(facing == WEST)
    return dx, jnp.int32(facing == SOUTH) - jnp.int32(facing == NORTH)
