import jax
import pytest


@pytest.fixture
def quick_compiles():
    """For tests that run each program only a few times."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
