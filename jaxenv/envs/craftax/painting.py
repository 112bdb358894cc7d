"""Putting tiles together into a picture: the view, dimmed at night, above a panel of counts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.tiles import SIZE, tiles

_LYING = 4
_PANEL = 0x24242C
_NIGHT = np.array([0.35, 0.4, 0.6], np.float32)
_DIGIT_WIDTH = 4


def over(ground: jax.Array, tile: Any, is_shown: Any) -> jax.Array:
    return jnp.where((tile >= 0) & is_shown[..., None, None], tile, ground)


def with_player(land: jax.Array, facing: jax.Array, is_lying: jax.Array) -> jax.Array:
    rows, columns = land.shape[:2]
    pose = take_nearest(tiles("player"), jnp.where(is_lying, _LYING, facing))
    is_middle = np.arange(rows * columns).reshape(rows, columns) == rows * columns // 2
    return over(land, pose[None, None], is_middle)


def frame(land: jax.Array, light: jax.Array, icons: np.ndarray, counts: jax.Array) -> jax.Array:
    """Return the picture of a grid of tiles, with the icon of each count from 1 to 99."""
    columns, digits = land.shape[1], tiles("digits")
    panel = over(jnp.int32(_PANEL), icons, counts > 0)
    panel = over(panel, take_nearest(digits, counts % 10), counts > 0)
    panel = over(
        panel, take_nearest(np.roll(digits, -_DIGIT_WIDTH, axis=2), counts // 10), counts > 9
    )
    panel = jnp.pad(panel, ((0, -len(panel) % columns), (0, 0), (0, 0)), constant_values=_PANEL)
    tint = _NIGHT + (1 - _NIGHT) * light
    parts = (
        _to_picture(land) * tint[None, None],
        _to_picture(panel.reshape(-1, columns, SIZE, SIZE)),
    )
    return jnp.concatenate(parts).round().astype(jnp.uint8)


def _to_picture(grid: jax.Array) -> jax.Array:
    """Return rows and columns of tiles as one picture, with red, green and blue apart."""
    pixels = grid.swapaxes(1, 2).reshape(-1, grid.shape[1] * SIZE, 1)
    return (pixels >> np.array([[[16, 8, 0]]], np.int32) & 255).astype(jnp.float32)
