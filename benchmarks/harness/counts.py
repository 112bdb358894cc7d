"""The programs that are counted on an H100, and the table that sets them beside baselines.

The counts come from the output of XLA's compiler. No device is needed, and none is a time on one.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

import jaxenv
from benchmarks.harness.baselines import tune_baseline
from benchmarks.harness.h100 import compile_for_h100
from benchmarks.harness.hlo import Counts
from benchmarks.harness.speed import geometric_means
from benchmarks.harness.tables import Report, cell, pair, ratio
from jaxenv import learn, specs
from jaxenv.batch.timing import Contender, Workload, contender, rollout_workload, scan_workload
from jaxenv.learn.training import LoopOptions, init_state, update_once

LANES, STEPS = 4096, 64
METHOD = (
    f"Counted in the output of XLA's compiler for an H100, for one of {STEPS} steps. "
    "Nothing ran on a GPU, and compile times are the processor's."
)
_UNROLLS = (8,)
# In seconds. Unrolled, a baseline that is slower to compile takes many minutes.
_LONGEST_COMPILE_TO_UNROLL = 15


class Program(NamedTuple):
    """A function, the shapes of its arguments, and how many steps it takes."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    steps: int

    def count(self) -> tuple[Counts, float]:
        """Return what one step costs, and the processor's seconds to trace and compile it all."""
        compiled = compile_for_h100(self.function, *self.arguments)
        return compiled.counts(self.steps), compiled.seconds


def workload_program(workload: Workload) -> Program:
    key = jax.random.key(0, impl=workload.key_impl)
    return Program(workload.play, (key, jax.eval_shape(workload.begin, key)), STEPS)


def rollout_program(env: jaxenv.Env, policy: Any = None) -> Program:
    return workload_program(rollout_workload(jaxenv.Batch(env, LANES), STEPS, policy))


def baseline_program(baseline: Contender, env: jaxenv.Env) -> Program:
    """Return a baseline's scan, which draws actions as `env` takes them."""
    return workload_program(scan_workload(baseline, env.spec.action, LANES, STEPS))


def scan_program(env: jaxenv.Env) -> Program:
    """Return a user's own `lax.scan` of `Batch.step`, over actions drawn beforehand."""
    entry = contender(jaxenv.Batch(env, LANES))
    step_keys = jax.random.split(jax.random.key(0), STEPS)
    actions = specs.struct(specs.batched(specs.batched(env.spec.action, LANES), STEPS))
    state = jax.eval_shape(entry.reset, step_keys[0])
    return Program(entry.scan, ((step_keys, actions), state), STEPS)


def evaluate_program(env: jaxenv.Env) -> Program:
    """Return `evaluate`. Its loop is open, so the counts are of one pass."""
    policy = jaxenv.random_policy(env)
    return Program(lambda key: jaxenv.evaluate(key, env, policy, LANES), (jax.random.key(0),), 1)


def update_program(env_id: str, algorithm: str = "ppo") -> Program:
    """Return one whole update with the task's preset."""
    env, settings = jaxenv.make(env_id), learn.preset(env_id, algorithm)
    state = jax.eval_shape(lambda key: init_state(key, env, settings), jax.random.key(0))
    return Program(lambda state: update_once(state, env, settings, LoopOptions()), (state,), 1)


class KernelTable:
    """A row for each task: `rollout` beside the better baseline, as documented and at its best."""

    def __init__(self, report: Report, subject: str) -> None:
        self.ratios: list[tuple[float, float]] = []
        self.table = report.add_table(
            f"H100: kernels in a step of {subject}, {LANES:,} lanes",
            *("Task", "jaxenv", "Baseline", "Ratio", "Tuned baseline", "Tuned ratio"),
            *("Operations a lane", "Bytes a lane", "Compile, s"),
            method=METHOD,
        )

    def count_task(self, name: str, env: jaxenv.Env, baselines: Mapping[str, Contender]) -> None:
        @functools.cache
        def count(baseline: Contender) -> tuple[Counts, float]:
            return baseline_program(baseline, env).count()

        def count_kernels(baseline: Contender) -> float:
            return count(baseline)[0].kernels

        ours, our_seconds = rollout_program(env).count()
        better = min(baselines, key=lambda each: count_kernels(baselines[each]))
        theirs, their_seconds = count(baselines[better])
        unrolls = _UNROLLS if their_seconds < _LONGEST_COMPILE_TO_UNROLL else ()
        best = tune_baseline(baselines[better], lambda all: [*map(count_kernels, all)], unrolls)
        ratios = theirs.kernels / ours.kernels, count_kernels(best) / ours.kernels
        self.ratios.append(ratios)
        self.table.add_row(
            name,
            cell("{:.1f}", ours.kernels),
            cell("{} {:.1f}", better, theirs.kernels),
            ratio(ratios[0]),
            cell("{:.1f} (`{}`, {})", count_kernels(best), best.key_impl, best.unroll),
            ratio(ratios[1]),
            pair("{:,.0f}", ours.operations / LANES, theirs.operations / LANES),
            pair("{:,.0f}", ours.traffic / LANES, theirs.traffic / LANES),
            pair("{:.1f}", our_seconds, their_seconds),
        )

    def add_geometric_means(self) -> None:
        self.table.add_note(
            "Geometric means: {:.1f}x, and against the tuned baseline {:.1f}x",
            *geometric_means(self.ratios),
        )
