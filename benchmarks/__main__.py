"""Print the benchmark report as Markdown. Each suite is a module here with a `report` function."""

import argparse
import importlib
import os
import platform
from importlib.metadata import version

import jax

SUITES = ["classic", "resets", "scaling"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
chosen = parser.parse_args().suites or SUITES
if unknown := set(chosen) - set(SUITES):
    parser.error(f"no suite named {', '.join(unknown)}; choose from {', '.join(SUITES)}")

versions = ", ".join(f"{name} {version(name)}" for name in ["jax", "gymnax", "pgx", "gymnasium"])
device = jax.devices()[0].device_kind
print(f"{device}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}")
for suite in chosen:
    importlib.import_module(f"benchmarks.{suite}").report()
