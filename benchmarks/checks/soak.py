"""Random play of every id, for 10**9 steps in all: no NaN, nothing out of spec, and flat memory."""

import itertools
import resource
import time
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.harness.tables import Report, cell
from jaxenv import specs

TOTAL_STEPS, LANES, SECONDS_A_TURN = 10**9, 1024, 0.5
# In each lane of even the slowest task, so that its time limit comes too.
FEWEST_STEPS = 2048
# Options that run other code than their id's defaults do.
VARIANTS: list[tuple[str, dict[str, Any]]] = [
    ("Craftax-Classic-Symbolic-v1", {"one_hot": False, "flicker": False}),
    ("Craftax-Symbolic-v1", {"one_hot": False, "mask_actions": True}),
    ("Foraging-2s-10x10-3p-3f-v3", {"grid_observation": True}),
    ("Hex-v0", {"swap": True}),
    ("Maze-v0", {"level": None}),
    ("Overcooked-v0", {"layout": "counter_circuit", "cook_when_full": True}),
    ("rware-tiny-4ag-v2", {"reward_type": "two_stage", "n_agents": 8}),
]


class Soak:
    """One id's lanes, which go on from turn to turn."""

    def __init__(self, id: str, **parameters: Any) -> None:
        env = jaxenv.make(id, **parameters)
        is_large = specs.size(env.spec.observation) > 5000
        self.id, self.batch, self.steps = id, jaxenv.Batch(env, 32 if is_large else LANES), 0
        self.keys = map(jax.random.key, itertools.count())
        self.now = jaxenv.RolloutState(*self.batch.reset(next(self.keys)))
        self.play = jax.jit(self._play)

    def take_a_turn(self) -> None:
        end = time.perf_counter() + SECONDS_A_TURN
        while time.perf_counter() < end:
            self.now, is_valid = self.play(next(self.keys), self.now)
            if not is_valid:
                raise AssertionError(f"{self.id} left its spec after {self.steps:,} steps")
            self.steps += 64 * self.batch.n

    def _play(self, key: jax.Array, now: jaxenv.RolloutState) -> tuple[Any, jax.Array]:
        spec, policy = self.batch.spec, jaxenv.random_policy(self.batch)

        def step(now: jaxenv.RolloutState, keys: jax.Array) -> tuple[Any, jax.Array]:
            state, ts = self.batch.step(keys[0], now.state, policy(keys[1], now.timestep))
            is_valid = specs.contains(
                (spec.observation, spec.observation, spec.reward),
                (ts.observation, ts.final_observation, ts.reward),
            )
            return jaxenv.RolloutState(state, ts), is_valid

        now, is_valid = jax.lax.scan(step, now, jax.random.split(key, (64, 2)))
        finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(now)]
        return now, is_valid.all() & jnp.stack(finite).all()


def report_random_play(report: Report) -> None:
    soaks, peaks = [Soak(id) for id in jaxenv.registered()], []
    soaks += [Soak(id, **parameters) for id, parameters in VARIANTS]
    while sum(soak.steps for soak in soaks) < TOTAL_STEPS or len(peaks) < 3:
        for soak in soaks:
            soak.take_a_turn()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    for soak in soaks:
        while soak.steps < FEWEST_STEPS * soak.batch.n:
            soak.take_a_turn()
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    table = report.add_table(
        "Soak (every value was finite and in its spec)",
        *("Ids and variants", "Steps", "Fewest for one", "Peak memory, last round over first"),
        method=f"Each plays at random for {SECONDS_A_TURN} s in turn, and for at least "
        f"{FEWEST_STEPS:,} steps in a lane.",
    )
    steps = [soak.steps for soak in soaks]
    table.add_row(len(soaks), sum(steps), min(steps), cell("{:.3f}", peaks[-1] / peaks[0]))
