import jax
import numpy as np

from jaxenv.ops import clipped, computed_once


def test_changes_no_value_and_no_dtype():
    signed = np.array([-(2**31), -2, -1, 0, 1, 2, 2**31 - 1], np.int32)
    floats = np.float32([-np.inf, -0.1, 0, 1e-30, 3e38, np.nan])
    tree = signed, signed.astype(np.uint32), signed > 0, floats
    for result, given in zip(jax.jit(computed_once)(tree), tree, strict=True):
        np.testing.assert_array_equal(result, given, strict=True)
    assert jax.grad(lambda x: computed_once(3 * x))(0.5) == 3


def test_clipping_keeps_a_nan():
    values = np.float32([-np.inf, -1, 0.5, 7, np.nan])
    np.testing.assert_array_equal(jax.jit(clipped)(values, -1, 2), np.clip(values, -1, 2))


def test_a_cpu_computes_a_shared_result_in_one_kernel():
    def kernels_that_multiply(keep):
        def spread(numbers):
            shared = keep(numbers * 12345 + 1)
            return shared + 2, shared[::-1] ^ 3

        options = {"xla_backend_optimization_level": 3}
        program = jax.jit(spread, compiler_options=options).lower(np.ones(64, np.int32))
        return program.compile().as_text().count(" multiply(")

    assert kernels_that_multiply(computed_once) == 1 < kernels_that_multiply(lambda array: array)


def test_any_leaf_of_a_state_passes_through(key):
    tree = key, np.complex64(1j), jax.numpy.bfloat16(0.5), np.uint8(255), 0.25
    assert jax.jit(computed_once)(tree) == tree
