import contextlib
import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings

from jaxenv.core import transforms

CACHE = Path(__file__).parents[1] / ".cache" / "jax"
MEMORY_MAPS = Path("/proc/self/maps")
# JAX's caches of traces tell its values apart.
PRETENDED_PLATFORM = jax.make_user_context(default_value="cpu")


def configure_jax(**options):
    """Set options here and, through the environment, in the programs that tests start."""
    for name, value in options.items():
        os.environ[name.upper()] = str(value)
        jax.config.update(name, value)


configure_jax(
    jax_compilation_cache_dir=str(CACHE),
    jax_persistent_cache_min_compile_time_secs=0.0,
    jax_num_cpu_devices=4,
)

# An (n,) that meets an (n, 1) is a fault, not a broadcast.
jax.config.update("jax_numpy_rank_promotion", "raise")
# Users who forbid implicit casts must be able to call everything.
jax.config.update("jax_numpy_dtype_promotion", "strict")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick-compiles", action="store_true", help="compile with little optimising")


def pytest_configure(config):
    if config.getoption("--quick-compiles"):
        configure_jax(jax_disable_most_optimizations=True)
        flags = [os.environ.get("XLA_FLAGS", ""), "--xla_cpu_parallel_codegen_split_count=1"]
        if jax.__version_info__ < (0, 11):  # Later compilers abort on this flag.
            flags.append("--xla_cpu_use_fusion_emitters=false")
        os.environ["XLA_FLAGS"] = " ".join(flags).strip()


@pytest.fixture(autouse=True, scope="module")
def room_to_compile():
    """Kernels hold memory maps, up to 13,000 for a file of tests. At Linux's 65,530 XLA crashes."""
    if MEMORY_MAPS.exists() and MEMORY_MAPS.read_bytes().count(b"\n") > 40_000:
        jax.clear_caches()
        gc.unfreeze()
        gc.collect()


@pytest.fixture(autouse=True)
def short_collections():
    """JAX's check for leaks collects garbage at every trace, and would walk all earlier tests'."""
    gc.freeze()


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def compiled():
    """The names of the programs that are compiled during a test."""
    names = []

    def listener(event, seconds, **about):
        if event.endswith("backend_compile_duration"):
            names.append(about["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield names
    jax.monitoring.unregister_event_duration_listener(listener)


def compiling(quickly):
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", quickly)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def quick_compiles():
    """For tests that run each program only a few times."""
    yield from compiling(quickly=True)


@pytest.fixture
def full_compiles():
    """For tests of small loops, which are left to XLA where it is told to compile quickly."""
    yield from compiling(quickly=False)


@pytest.fixture
def pretending(monkeypatch):
    """Return a context in which programs run here, with the choices made for another platform."""

    def choose(*arguments, default, **special):
        return special.get(PRETENDED_PLATFORM.value, default)(*arguments)

    def still_stored(array, store=transforms._divide_by_one):
        """This changes no value, and without it the CPU's compiler can take for ever."""
        with PRETENDED_PLATFORM("cpu"):
            return store(array)

    @contextlib.contextmanager
    def context(platform):
        with monkeypatch.context() as patch, PRETENDED_PLATFORM(platform):
            patch.setattr(jax.lax, "platform_dependent", choose)
            patch.setattr(transforms, "_divide_by_one", still_stored)
            yield

    return context


@pytest.fixture
def as_on(pretending):
    def run(platform, function, *arguments):
        with pretending(platform):
            return jax.device_get(jax.jit(function)(*arguments))

    return run
