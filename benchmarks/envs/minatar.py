"""The five MinAtar games against gymnax and Pgx."""

import jaxenv
from benchmarks.harness import counts
from benchmarks.harness.baselines import make_gymnax, make_pgx
from benchmarks.harness.speed import SpeedTable
from benchmarks.harness.tables import Report
from jaxenv.batch.timing import Contender

LANES, STEPS = 1024, 32
PGX_NAMES = {
    "Asterix": "minatar-asterix",
    "Breakout": "minatar-breakout",
    "Freeway": "minatar-freeway",
    "Seaquest": "minatar-seaquest",
    "SpaceInvaders": "minatar-space_invaders",
}


def report_speed(report: Report) -> None:
    table = SpeedTable(report, f"MinAtar, {LANES:,} lanes", LANES, STEPS)
    for game in PGX_NAMES:
        table.race_task(game, jaxenv.make(f"MinAtar/{game}-v1"), _make_baselines(game, LANES))
    table.add_geometric_means()


def report_counts(report: Report) -> None:
    table = counts.KernelTable(report, "MinAtar")
    for game in PGX_NAMES:
        id = f"MinAtar/{game}-v1"
        table.count_task(id, jaxenv.make(id), _make_baselines(game, counts.LANES))
    table.add_geometric_means()


def _make_baselines(game: str, n: int) -> dict[str, Contender]:
    return {"gymnax": make_gymnax(f"{game}-MinAtar", n), "Pgx": make_pgx(PGX_NAMES[game], n)}
