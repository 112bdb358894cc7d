"""Keeping compiled programs between commands, since a short run is mostly compilation."""

import contextlib
import math
import os
import zlib

import jax
import llvmlite.binding
import platformdirs

MOST_BYTES = 2**30


def use_compilation_cache(*, writes: bool = True) -> None:
    """Point JAX at the user's cache folder, unless they have set up its cache or turned it off."""
    options = jax.config.values
    if options["jax_compilation_cache_dir"] or not options["jax_enable_compilation_cache"]:
        return
    # A cluster's machines share a home folder, and one may lack another's instructions.
    instructions = llvmlite.binding.get_host_cpu_features().flatten()
    folder = platformdirs.user_cache_path("jaxenv") / f"{zlib.crc32(instructions.encode()):08x}"
    if writes:
        with contextlib.suppress(OSError):  # Then it only compiles each time.
            folder.mkdir(0o700, parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", MOST_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0 if writes else math.inf)
