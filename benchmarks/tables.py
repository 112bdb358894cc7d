"""Markdown tables, printed a row at a time as the figures come in."""

from collections.abc import Mapping
from pathlib import Path

import jaxenv
from benchmarks.contenders import floor
from jaxenv.batch.timing import Contender, Timing, contender, race

folder: Path | None = None
"""Where the report is saved, and so where a chart goes."""


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def millions(steps_per_second: float) -> str:
    return f"{steps_per_second / 1e6:.3g}"


def versus_heading(title: str) -> None:
    columns = "Task", "jaxenv", "Peers", "Ratio", "Floor", "Compile, s", "Memory, MB"
    heading(f"{title} (M steps/s; pairs are ours / the fastest peer's)", *columns)


def versus(name: str, env: jaxenv.Env, peers: Mapping[str, Contender], n: int, steps: int) -> float:
    """Race `env` against its peers and its floor, print a row, and return its ratio to the best."""
    entries = {"jaxenv": contender(jaxenv.Batch(env, n)), "floor": floor(env, n), **peers}
    timings: dict[str, Timing] = race(entries, env.spec.action, n, steps)
    ours = timings["jaxenv"]
    best = max((timings[peer] for peer in peers), key=lambda timing: timing.steps_per_second)
    ratio = ours.steps_per_second / best.steps_per_second
    row(
        name,
        millions(ours.steps_per_second),
        ", ".join(f"{peer} {millions(timings[peer].steps_per_second)}" for peer in peers),
        f"{ratio:.1f}x",
        millions(timings["floor"].steps_per_second),
        f"{ours.compile_seconds:.2f} / {best.compile_seconds:.2f}",
        f"{ours.peak_bytes / 1e6:.3g} / {best.peak_bytes / 1e6:.3g}",
    )
    return ratio
