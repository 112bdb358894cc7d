"""Run some sections of the benchmark report, and print them as Markdown."""

import argparse
import os
import pkgutil
from collections.abc import Callable
from pathlib import Path

import jax

from benchmarks.harness import h100
from benchmarks.harness.tables import Report

# Each section's function is imported only to run it, as no one environment has every baseline.
DEFAULT = {
    "classic": "envs.classic:report_speed",
    "minatar": "envs.minatar:report_speed",
    "tabular": "envs.tabular:report_speed",
    "grids": "envs.grids:report_speed",
    "multi_agent": "envs.multi_agent:report_speed",
    "boards": "envs.boards:report_speed",
    "cooperation": "envs.cooperation:report_speed",
    "overcooked": "envs.overcooked:report_speed",
    "craftax": "envs.craftax:report_speed",
    "craftax_resets": "envs.craftax:report_resets",
    "mujoco": "envs.mujoco:report_speed",
    "mujoco_jax": "envs.mujoco:report_jax_backend",
    "dm_control": "envs.dm_control:report_speed",
    "lunar_lander": "envs.lunar_lander:report_speed",
    "upper_bound": "envs.upper_bound:report_speed",
    "custom_env": "library.custom_env:report_speed",
    "batch_size": "library.scaling:report_batch_size",
    "resets": "library.resets:report_speed",
    "scaling": "library.scaling:report_growth",
    "devices": "library.scaling:report_devices",
    "wrappers": "library.wrappers:report_speed",
    "networks": "learning.networks:report_speed",
    "replay": "library.data:report_replay",
    "loading": "library.data:report_loading",
    "interop": "library.interop:report_speed",
    "exports": "library.exports:report_speed",
    "fuzz": "checks.fuzz:report_parsers",
}
# This changes the number of threads, so it runs apart from the others.
WITH_MJX = {
    "mujoco_ports": "envs.mujoco:report_ports",
}
# It reads the peak memory of its process, and an earlier section's peak would hide any growth.
ALONE = {"soak": "checks.soak:report_random_play"}
# In place of the dependency group "peers", these need "test", "rejax" and "torch-peers".
WITH_ORIGINALS = {
    "mujoco_accuracy": "checks.accuracy:report_errors",
    "dm_control_accuracy": "envs.dm_control:report_errors",
    "lunar_lander_accuracy": "envs.lunar_lander:report_errors",
}
WITH_REJAX = {
    "algorithms": "learning.speed:report_algorithms",
    "training": "learning.speed:report_command_line",
    "exports_rejax": "learning.speed:report_exports",
    "rejax_race": "learning.races:report_rejax",
}
WITH_TORCH = {"d3rlpy": "library.data:report_sampling", "sbx_race": "learning.races:report_sbx"}
# And these need the compiler of "h100".
COUNTS = {
    "classic_counts": "envs.classic:report_counts",
    "minatar_counts": "envs.minatar:report_counts",
    "resets_counts": "library.resets:report_counts",
    "program_counts": "library.program_counts:report_counts",
    "mujoco_counts": "envs.mujoco:report_counts",
    "craftax_counts": "envs.craftax:report_counts",
    "boards_counts": "envs.boards:report_counts",
    "rejax_counts": "learning.rejax_counts:report_counts",  # With "rejax".
}
SECTIONS = DEFAULT | WITH_MJX | ALONE | WITH_ORIGINALS | WITH_REJAX | WITH_TORCH | COUNTS


def load_section(name: str) -> Callable[[Report], None]:
    return pkgutil.resolve_name(f"benchmarks.{SECTIONS[name]}")


def main() -> None:
    known = ", ".join(SECTIONS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {known}")
    parser.add_argument(
        "--out", type=Path, help="also add to report.md in this folder, and save each table as JSON"
    )
    arguments = parser.parse_args()
    names = arguments.sections or list(DEFAULT)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section named {', '.join(unknown)}; choose from {known}")
    if (alone := set(ALONE) & set(names)) and len(names) > 1:
        parser.error(
            f"{', '.join(alone)} measures the whole process, so run it with no other section"
        )

    if set(COUNTS) & set(names):
        h100.use_no_device()
    if set(WITH_MJX) & set(names):
        # JAX 0.10 hangs when each of its threads waits in one of MJX's batched factorisations.
        os.environ.setdefault("PJRT_NPROC", str(max(4, os.cpu_count() or 0)))
    jax.config.update("jax_num_cpu_devices", 2)
    report = Report(arguments.out)
    report.print_setup()
    for name in names:
        report.section = name
        load_section(name)(report)
        jax.clear_caches()  # Each kernel holds memory maps, of which Linux allows only so many.


if __name__ == "__main__":
    main()
