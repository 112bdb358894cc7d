"""The five MinAtar games against gymnax and Pgx."""

import jaxenv
from benchmarks.contenders import gymnax, pgx
from benchmarks.tables import geometric_means, versus, versus_heading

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
        env = jaxenv.make(f"MinAtar/{game}-v1")
        ratios.append(versus(game, env, peers, LANES, STEPS, tune=True))
    geometric_means(ratios)
