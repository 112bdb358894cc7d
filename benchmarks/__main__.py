"""Print the benchmark report as Markdown. Each suite is a module here with a `report` function."""

import argparse
import contextlib
import importlib
import io
import os
import platform
import sys
from importlib.metadata import distributions
from pathlib import Path

import jax

from benchmarks import tables
from benchmarks.counts import compilers

SUITES = [
    *("classic", "minatar", "tabular", "grids", "agents", "boards", "cooperation", "kitchens"),
    *("survival", "floors", "own_task", "sizes", "resets", "scaling", "devices", "wrappers"),
    *("data", "interop", "exports", "exactness", "fuzz", "learning"),
]
# In place of "peers", the first three need the group "rejax", and the rest "accelerators".
ON_REQUEST = [
    *("algorithms", "training", "exports_rejax"),
    *("accelerators", "accelerators_bodies", "accelerators_survival", "accelerators_boards"),
]
# These change the number of threads, so they run apart from the others.
WITH_MJX = ["bodies", "exactness_mjx"]
# It reads the peak memory of its process, and an earlier suite's peak would hide any growth.
ALONE = ["soak"]
VERSIONED = [
    *("jax", "gymnax", "pgx", "jumanji", "navix", "xminigrid", "jaxmarl", "gymnasium", "envpool"),
    *("brax", "craftax", "mujoco", "flashbax", "rejax", "d3rlpy"),
]


class Tee(io.StringIO):
    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def main() -> None:
    known = SUITES + ON_REQUEST + WITH_MJX + ALONE
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(known)}")
    parser.add_argument("--out", type=Path, help="also add it to report.md in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"no suite named {', '.join(unknown)}; choose from {', '.join(known)}")
    if (alone := set(ALONE) & set(arguments.suites)) and len(arguments.suites) > 1:
        parser.error(
            f"{', '.join(alone)} measures the whole process, so run it with no other suite"
        )

    if any(suite.startswith("accelerators") for suite in arguments.suites):
        compilers.use_no_device()
    if set(WITH_MJX) & set(arguments.suites):
        # JAX 0.10 hangs when each of its threads waits in one of MJX's batched factorisations.
        os.environ.setdefault("PJRT_NPROC", str(max(4, os.cpu_count() or 0)))
    jax.config.update("jax_num_cpu_devices", 2)
    tables.folder = arguments.out
    installed = {each.name.lower(): each.version for each in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in VERSIONED if name in installed)
    hardware = f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores ({platform.machine()})"
    with contextlib.redirect_stdout(Tee()) as report:
        try:
            print(f"\n## {hardware}\n\nPython {platform.python_version()}, {versions}")
            for suite in arguments.suites or SUITES:
                importlib.import_module(f"benchmarks.{suite}").report()
        finally:
            if arguments.out:
                arguments.out.mkdir(parents=True, exist_ok=True)
                with (arguments.out / "report.md").open("a") as file:
                    file.write(report.getvalue())


if __name__ == "__main__":
    main()
