import jax
import numpy as np

from jaxenv.envs.toy_text.fusion import computed_once


def test_changes_no_number():
    numbers = np.arange(1001, dtype=np.int32)
    np.testing.assert_array_equal(jax.jit(computed_once)(numbers), numbers, strict=True)
