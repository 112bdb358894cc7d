"""Trigonometry."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.ops.fusion import clipped

# Pi in three parts, the first two so short that their products with a turn count are exact.
_PI_PARTS = 3.140625, 9.67502593994140625e-4, 1.509957990978376e-7
# Adding this to a float32 rounds it to a whole number, which then stands in the sum's low bits.
_ROUNDER = np.float32(1.5 * 2**23)
# Least-squares fits of sin(x) / x and cos(x) in powers of x squared, for |x| up to 1.6.
_SINE = 1.0, -0.1666665518, 0.008332973227, -0.0001980357842, 2.593584878e-06
_COSINE = 1.0, -0.4999991944, 0.04166363589, -0.001385317938, 2.313059814e-05


def sin_cos(angle: Any) -> tuple[jax.Array, jax.Array]:
    """Return the sine and the cosine of `angle`, within 3e-7 up to 10,000 radians.

    In float32 these are polynomials, which XLA vectorises and fuses; its own `sin` and `cos` cost
    more on CPU than all the rest of a step. The error grows with larger angles, and past a million
    the results mean nothing. Other widths of float get JAX's own functions.
    """
    angle = jnp.asarray(angle)
    if not jnp.issubdtype(angle.dtype, jnp.inexact):
        angle = angle.astype(float)
    return _sin_cos(angle)


@jax.custom_jvp
@jax.jit
def _sin_cos(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    if angle.dtype != jnp.float32:
        return jnp.sin(angle), jnp.cos(angle)
    half_turns = _bits(angle * (1 / math.pi) + _ROUNDER) - _ROUNDER.view(np.int32)
    rest = angle
    for part in _PI_PARTS:
        rest = rest - half_turns.astype(jnp.float32) * part
    square = rest * rest

    def negated_if_odd(value: jax.Array) -> jax.Array:
        return lax.bitcast_convert_type(_bits(value) ^ half_turns << 31, jnp.float32)

    sin = clipped(rest * _polynomial(_SINE, square), -1, 1)  # Rounding can carry it past 1.
    return negated_if_odd(sin), negated_if_odd(_polynomial(_COSINE, square))


@_sin_cos.defjvp
def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Any, Any]:
    sin, cos = _sin_cos(*primals)
    return (sin, cos), (cos * tangents[0], -sin * tangents[0])


def wrapped(angle: jax.Array) -> jax.Array:
    """Return the same direction as an angle from -pi to pi."""
    return angle - 2 * math.pi * jnp.floor(angle * (0.5 / math.pi) + 0.5)


def _bits(value: jax.Array) -> jax.Array:
    return lax.bitcast_convert_type(value, jnp.int32)


def _polynomial(coefficients: tuple[float, ...], x: jax.Array) -> jax.Array:
    """Evaluate a quartic in two halves, which a processor can work on at once."""
    a, b, c, d, e = coefficients
    square = x * x
    return (a + b * x) + square * (c + d * x + e * square)
