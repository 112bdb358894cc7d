import jax
import numpy as np

from jaxenv.core.fusion import clipped, once


def test_changes_no_value_and_no_dtype():
    signed = np.array([-(2**31), -2, -1, 0, 1, 2, 2**31 - 1], np.int32)
    floats = np.float32([-np.inf, -0.1, 0, 1e-30, 3e38, np.nan])
    tree = signed, signed.astype(np.uint32), signed > 0, floats
    for result, given in zip(jax.jit(once)(tree), tree, strict=True):
        np.testing.assert_array_equal(result, given, strict=True)
    assert jax.grad(lambda x: once(3 * x))(0.5) == 3


def test_clipping_keeps_a_nan():
    values = np.float32([-np.inf, -1, 0.5, 7, np.nan])
    np.testing.assert_array_equal(jax.jit(clipped)(values, -1, 2), np.clip(values, -1, 2))
