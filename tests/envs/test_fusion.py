import jax
import numpy as np

from jaxenv.envs.fusion import once


def test_changes_no_value_and_no_dtype():
    signed = np.array([-(2**31), -2, -1, 0, 1, 2, 2**31 - 1], np.int32)
    tree = signed, signed.astype(np.uint32), signed > 0
    for result, given in zip(jax.jit(once)(tree), tree, strict=True):
        np.testing.assert_array_equal(result, given, strict=True)
