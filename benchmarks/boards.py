"""Random legal play of the board games, against Pgx.

Both write the same observation, and the action, the rewards and the end flags. Pgx is given the
faster of its own way to draw a legal move and ours, and its best type of key.
"""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import jax

import jaxenv
from benchmarks.contenders import KEY_TYPES, pgx
from benchmarks.tables import heading, millions, row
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


def our_draw(key: jax.Array, mask: jax.Array) -> jax.Array:
    return specs.sample(key, specs.Discrete(mask.shape[1], mask.shape[:1]), mask)


def its_draw(key: jax.Array, mask: jax.Array) -> jax.Array:
    from pgx.experimental import act_randomly

    return act_randomly(key, mask)


def legal_play(
    name: str, n: int, draw: Callable[..., jax.Array], key_impl: str = KEY_TYPES[0], unroll: int = 1
) -> Workload:
    peer = pgx(name, n)

    def step(state: Any, key: jax.Array) -> tuple[Any, Any]:
        action_key, step_key = jax.random.split(key)
        action = draw(action_key, state.legal_action_mask)
        state, outputs = peer.step(step_key, state, action)
        return state, (outputs, action)

    def play(key: jax.Array, state: Any) -> tuple[Any, Any]:
        return jax.lax.scan(step, state, jax.random.split(key, STEPS), unroll=unroll)

    return Workload(peer.reset, play, key_impl)


def report() -> None:
    heading(
        f"Random legal play, {LANES:,} lanes (M steps/s; pairs are ours / Pgx's)",
        *("Game", "`rollout`", "Pgx", "Ratio", "Pgx at its best", "Ratio", "Compile, s"),
    )
    ratios = []
    for name, (id, params) in GAMES.items():
        theirs = functools.partial(legal_play, name, LANES)
        tuned = {impl: theirs(our_draw, impl) for impl in KEY_TYPES}
        tried = race_workloads(tuned, LANES, STEPS, rounds=1)
        best = max(tried, key=lambda impl: tried[impl].steps_per_second)
        ours = rollout_workload(jaxenv.Batch(jaxenv.make(id, **params), LANES), STEPS)
        entries = {"jaxenv": ours, "Pgx": theirs(its_draw), "tuned": tuned[best]}
        timings = race_workloads(entries, LANES, STEPS, rounds=7)
        rate, plain, tuned_rate = (timing.steps_per_second for timing in timings.values())
        ratios.append((rate / plain, rate / max(plain, tuned_rate)))
        row(
            id,
            *(millions(rate), millions(plain), f"{ratios[-1][0]:.1f}x"),
            *(f"{millions(max(plain, tuned_rate))} (`{best}`)", f"{ratios[-1][1]:.1f}x"),
            " / ".join(f"{timings[each].compile_seconds:.1f}" for each in ("jaxenv", "Pgx")),
        )
    means = map(statistics.geometric_mean, zip(*ratios[1:], strict=True))
    print("\nGeometric means of the four larger games: {:.1f}x, and {:.1f}x".format(*means))
