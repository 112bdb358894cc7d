"""Overcooked against JaxMARL's port. `make bench` runs it again with glibc's memory reused."""

import os
import warnings

import jaxenv
from benchmarks.agents import jaxmarl
from benchmarks.tables import versus, versus_heading

LANES, STEPS = 1024, 32


def report() -> None:
    _ = jaxenv.interop.jaxmarl  # It prints as it is imported, which would split the table.
    from jaxmarl.environments.overcooked import overcooked_layouts

    reuses = ", reusing memory" * ("MALLOC_MMAP_MAX_" in os.environ)
    versus_heading(f"Overcooked, {LANES:,} lanes{reuses}")
    for name in "cramped_room", "counter_circuit":
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            peers = {"JaxMARL": jaxmarl("overcooked", LANES, layout=overcooked_layouts[name])}
        env = jaxenv.make("Overcooked-v0", layout=name)
        versus(f"Overcooked-v0, {name}{reuses}", env, peers, LANES, STEPS, tune=True)
