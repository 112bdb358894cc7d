"""The board games' kernels on an H100, beside Pgx's. They are counts, and not times."""

import jaxenv
from benchmarks.boards import GAMES, its_draw, legal_play, our_draw
from benchmarks.counts import programs
from benchmarks.counts.programs import LANES
from benchmarks.tables import heading, row


def report() -> None:
    heading(
        f"H100: a step of random legal play, {LANES:,} lanes (pairs are ours / Pgx's)",
        *("Game", "Kernels", "Ratio", "Waits", "Operations a lane", "Bytes a lane", "Compile, s"),
    )
    for name, (id, params) in GAMES.items():
        ours, our_seconds = programs.rollout(jaxenv.make(id, **params)).count()
        variants = (
            programs.playing(legal_play(name, LANES, draw)) for draw in (its_draw, our_draw)
        )
        counted = (program.count() for program in variants)
        theirs, their_seconds = min(counted, key=lambda each: each[0].kernels)
        row(
            id,
            f"{ours.kernels:.1f} / {theirs.kernels:.1f}",
            f"{theirs.kernels / ours.kernels:.1f}x",
            f"{ours.waits:g} / {theirs.waits:g}",
            f"{ours.operations / LANES:,.0f} / {theirs.operations / LANES:,.0f}",
            f"{ours.traffic / LANES:,.0f} / {theirs.traffic / LANES:,.0f}",
            f"{our_seconds:.1f} / {their_seconds:.1f}",
        )
