import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

CACHE = Path(__file__).parents[1] / ".cache" / "jax"

# Through the environment too, so that the programs that tests start share the cache.
for name, value in {
    "jax_compilation_cache_dir": str(CACHE),
    "jax_persistent_cache_min_compile_time_secs": 0.0,
    "jax_num_cpu_devices": 4,
}.items():
    os.environ[name.upper()] = str(value)
    jax.config.update(name, value)

# An (n,) that meets an (n, 1) is a fault, not a broadcast.
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def quick_compiles():
    """For tests that run each program only a few times."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
