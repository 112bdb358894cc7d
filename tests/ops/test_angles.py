import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv.ops import sin_cos


def test_the_polynomial_sine_and_cosine_are_as_exact_as_stated():
    angles = np.float32(np.concatenate([np.linspace(-7, 7, 10**5), np.linspace(-1e4, 1e4, 10**6)]))
    sin, cos = map(np.asarray, sin_cos(jnp.asarray(angles)))
    assert np.abs(sin - np.sin(angles.astype(float))).max() < 3e-7
    assert np.abs(cos - np.cos(angles.astype(float))).max() < 3e-7
    assert max(np.abs(sin).max(), np.abs(cos).max()) <= 1


def test_no_float_near_a_peak_takes_the_sine_or_cosine_past_one():
    peaks = np.float32(np.arange(-4, 5) * np.pi / 2).view(np.int32)
    angles = (peaks[:, None] + np.arange(-20_000, 20_000, dtype=np.int32)).view(np.float32)
    assert np.nanmax(np.abs(sin_cos(jnp.asarray(angles)))) <= 1


def test_any_number_is_an_angle_and_has_the_exact_derivative():
    assert sin_cos(1) == pytest.approx((np.sin(1), np.cos(1)), abs=3e-7)
    assert jax.jacfwd(sin_cos)(2.0) == (sin_cos(2.0)[1], -sin_cos(2.0)[0])
