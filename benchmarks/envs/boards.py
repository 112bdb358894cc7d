"""Random legal play of the board games, against Pgx.

Both write the same observation, and the action, the rewards and the end flags. Pgx is given the
faster of its own way to draw a legal move and ours, and its best type of key.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

import jaxenv
from benchmarks.harness import counts
from benchmarks.harness.baselines import KEY_TYPES, make_pgx
from benchmarks.harness.speed import describe_race, geometric_means, get_rates
from benchmarks.harness.tables import Report, cell, millions, pair, ratio
from jaxenv import specs
from jaxenv.batch.timing import Workload, race_workloads, rollout_workload

LANES, STEPS = 1024, 64
# Pgx's Hex always has the swap.
GAMES = {
    "tic_tac_toe": ("TicTacToe-v0", {}),
    "connect_four": ("ConnectFour-v0", {}),
    "othello": ("Othello-v0", {}),
    "hex": ("Hex-v0", {"swap": True}),
    "go_9x9": ("Go-v0", {}),
}


def sample_with_jaxenv(key: jax.Array, mask: jax.Array) -> jax.Array:
    return specs.sample(key, specs.Discrete(mask.shape[1], mask.shape[:1]), mask)


def sample_with_pgx(key: jax.Array, mask: jax.Array) -> jax.Array:
    from pgx.experimental import act_randomly

    return act_randomly(key, mask)


def make_legal_play(
    name: str,
    n: int,
    sample: Callable[..., jax.Array],
    key_impl: str = KEY_TYPES[0],
    unroll: int = 1,
) -> Workload:
    baseline = make_pgx(name, n)

    def step(state: Any, key: jax.Array) -> tuple[Any, Any]:
        action_key, step_key = jax.random.split(key)
        action = sample(action_key, state.legal_action_mask)
        state, outputs = baseline.step(step_key, state, action)
        return state, (outputs, action)

    def play(key: jax.Array, state: Any) -> tuple[Any, Any]:
        return jax.lax.scan(step, state, jax.random.split(key, STEPS), unroll=unroll)

    return Workload(baseline.reset, play, key_impl)


def report_speed(report: Report) -> None:
    table = report.add_table(
        f"Board games, {LANES:,} lanes (M steps/s; pairs are ours / Pgx's)",
        *("Game", "`rollout`", "Pgx", "Ratio", "Tuned Pgx", "Tuned ratio", "Compile, s"),
        method=describe_race(STEPS, "random legal moves"),
    )
    ratios = []
    for name, (id, params) in GAMES.items():
        theirs = functools.partial(make_legal_play, name, LANES)
        tuned = {impl: theirs(sample_with_jaxenv, impl) for impl in KEY_TYPES}
        tried = get_rates(race_workloads(tuned, LANES, STEPS, rounds=1))
        best = max(tried, key=tried.__getitem__)
        ours = rollout_workload(jaxenv.Batch(jaxenv.make(id, **params), LANES), STEPS)
        entries = {"jaxenv": ours, "Pgx": theirs(sample_with_pgx), "tuned": tuned[best]}
        timings = race_workloads(entries, LANES, STEPS, rounds=7)
        rate, plain_rate, tuned_rate = get_rates(timings).values()
        best_rate = max(plain_rate, tuned_rate)
        ratios.append((rate / plain_rate, rate / best_rate))
        table.add_row(
            id,
            *(millions(rate), millions(plain_rate), ratio(rate / plain_rate)),
            *(cell("{} (`{}`)", millions(best_rate), best), ratio(rate / best_rate)),
            pair("{:.1f}", timings["jaxenv"].compile_seconds, timings["Pgx"].compile_seconds),
        )
    means = geometric_means(ratios[1:])
    table.add_note("Geometric means of the four larger games: {:.1f}x, and {:.1f}x", *means)


def report_counts(report: Report) -> None:
    n = counts.LANES
    table = report.add_table(
        f"H100: a step of the board games, {n:,} lanes (pairs are ours / Pgx's)",
        *("Game", "Kernels", "Ratio", "Waits", "Operations a lane", "Bytes a lane", "Compile, s"),
        method=counts.METHOD,
    )
    for name, (id, params) in GAMES.items():
        ours, our_seconds = counts.rollout_program(jaxenv.make(id, **params)).count()
        variants = (
            counts.workload_program(make_legal_play(name, n, sample)).count()
            for sample in (sample_with_pgx, sample_with_jaxenv)
        )
        theirs, their_seconds = min(variants, key=lambda each: each[0].kernels)
        table.add_row(
            id,
            pair("{:.1f}", ours.kernels, theirs.kernels),
            ratio(theirs.kernels / ours.kernels),
            pair("{:g}", ours.waits, theirs.waits),
            pair("{:,.0f}", ours.operations / n, theirs.operations / n),
            pair("{:,.0f}", ours.traffic / n, theirs.traffic / n),
            pair("{:.1f}", our_seconds, their_seconds),
        )
