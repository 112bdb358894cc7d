"""The five MinAtar games against gymnax and Pgx."""

import statistics

import jaxenv
from benchmarks.contenders import gymnax, pgx
from benchmarks.tables import versus, versus_heading

LANES, STEPS = 1024, 32
PGX_NAMES = {
    "Asterix": "minatar-asterix",
    "Breakout": "minatar-breakout",
    "Freeway": "minatar-freeway",
    "Seaquest": "minatar-seaquest",
    "SpaceInvaders": "minatar-space_invaders",
}


def report() -> None:
    versus_heading(f"MinAtar, {LANES:,} lanes")
    ratios = []
    for game, pgx_name in PGX_NAMES.items():
        peers = {"gymnax": gymnax(f"{game}-MinAtar", LANES), "Pgx": pgx(pgx_name, LANES)}
        ratios.append(versus(game, jaxenv.make(f"MinAtar/{game}-v1"), peers, LANES, STEPS))
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")
