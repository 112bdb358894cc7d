"""Both games against Craftax, and Craftax's own rules with our resets."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.harness import counts
from benchmarks.harness.baselines import make_upper_bound
from benchmarks.harness.speed import describe_race, time_call
from benchmarks.harness.tables import Report, Table, cell, ratio
from jaxenv.batch.timing import (
    Contender,
    Workload,
    contender,
    race_workloads,
    reusing_outputs,
    rollout_workload,
    scan_workload,
)

CLASSIC, FULL = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
LANES, LANES_A_WORLD, LANES_WITH_OUR_RESETS = 1024, 16, 256
STEPS = {CLASSIC: 32, FULL: 16}
# Craftax takes long to compile, and no other type of key nor any unrolling made Classic faster.
_KEY_TYPES = "threefry2x32", "philox2x32"
# Random play lasts about 140 steps, or 260 in the full game, and only an ending makes a world.
_WARM_UP_STEPS = 640


def make_craftax(name: str, n: int, lanes_a_world: int | None = None) -> Contender:
    """Return Craftax with its exact resets or, as its own learners run it, with fewer new worlds.

    Finished lanes then draw one of those each, and share them if they are too many.
    """
    from craftax.craftax_env import make_craftax_env_from_name

    env = make_craftax_env_from_name(name, auto_reset=lanes_a_world is None)
    params = env.default_params

    def make_worlds(key: jax.Array, count: int) -> Any:
        return jax.vmap(env.reset, (0, None))(jax.random.split(key, count), params)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        step_key, world_key, choice_key = jax.random.split(key, 3)
        each_lane = jax.vmap(env.step, (0, 0, 0, None))
        seen, state, reward, done, _ = each_lane(
            jax.random.split(step_key, n), state, action, params
        )
        if lanes_a_world:
            count = n // lanes_a_world
            served = jax.random.choice(choice_key, n, (count,), replace=False, p=done)
            share = (jnp.arange(n) // lanes_a_world).at[served].set(jnp.arange(count))
            fresh = jax.tree.map(lambda rows: rows[share], make_worlds(world_key, count))
            seen, state = jaxenv.ops.select(done, fresh, (seen, state))
        return state, (seen, reward, done)

    return Contender(lambda key: make_worlds(key, n)[1], step)


def warm_up(workload: Workload, steps: int) -> Workload:
    """Begin once episodes end at their usual rate. Craftax's steps cost the same at any rate."""

    def begin(key: jax.Array) -> Any:
        keys = jax.random.split(key, _WARM_UP_STEPS // steps)
        start = workload.begin(key)
        return jax.lax.scan(lambda state, k: (workload.play(k, state)[0], None), start, keys)[0]

    return workload._replace(begin=begin)


def report_speed(report: Report) -> None:
    for id in CLASSIC, FULL:
        _report_game(report, id)


def report_resets(report: Report) -> None:
    env, n, steps = jaxenv.make(f"craftax:{FULL}"), LANES_WITH_OUR_RESETS, 8

    def loop(entry: Contender) -> Workload:
        return scan_workload(entry, env.spec.action, n, steps)

    workloads = {
        "Craftax, exact resets": loop(make_craftax(FULL, n)),
        "Craftax, a world for 16 lanes": loop(make_craftax(FULL, n, LANES_A_WORLD)),
        "Through jaxenv, exact resets": warm_up(loop(contender(jaxenv.Batch(env, n))), steps),
    }
    _report_race(report, "Resets of Craftax's own code", workloads, n, steps)


def report_counts(report: Report) -> None:
    for id in CLASSIC, FULL:
        env, baseline = jaxenv.make(id), make_craftax(id, counts.LANES, LANES_A_WORLD)
        programs = {"jaxenv, `rollout`": counts.rollout_program(env)} | {
            f"Craftax, `{kind}`": counts.baseline_program(baseline._replace(key_impl=kind), env)
            for kind in _KEY_TYPES
        }
        table = report.add_table(
            f"H100: a step of {id}, {counts.LANES:,} lanes",
            *("Contender", "Kernels", "Waits", "Compile, s"),
            method=counts.METHOD,
        )
        for name, program in programs.items():
            found, seconds = program.count()
            kernels, waits = cell("{:,.0f}", found.kernels), cell("{:g}", found.waits)
            table.add_row(name, kernels, waits, cell("{:.0f}", seconds))


def _report_game(report: Report, id: str) -> None:
    env, steps, theirs = jaxenv.make(id), STEPS[id], make_craftax(id, LANES, LANES_A_WORLD)

    def loop(entry: Contender) -> Workload:
        return scan_workload(entry, env.spec.action, LANES, steps)

    def rollout(**options: Any) -> Workload:
        batch = jaxenv.Batch(env.replace(**options), LANES)
        return warm_up(rollout_workload(batch, steps), steps)

    # The warm-up traces our step before the race does, so this comes first.
    begin, play, *_ = rollout_workload(jaxenv.Batch(env, LANES), steps)
    key = jax.random.key(0)
    _, seconds = time_call(lambda: jax.jit(play).lower(key, jax.eval_shape(begin, key)).compile())
    baselines = {f"Craftax, `{kind}`": loop(theirs._replace(key_impl=kind)) for kind in _KEY_TYPES}
    others = {
        "`rollout`": rollout(),
        "`rollout` with `one_hot=False`": rollout(one_hot=False),
        "Only writing the floats": loop(make_upper_bound(env, LANES)),
    }
    workloads = {name: reusing_outputs(each) for name, each in (baselines | others).items()}
    workloads |= {f"{name}, into new memory": each for name, each in others.items()}
    table = _report_race(report, id, workloads, LANES, steps)
    table.add_note("With all its tracing, `rollout` compiles in {:.1f} s", seconds)
    resets = theirs.reset, lambda key: begin(key).state
    starts = (jax.eval_shape(reset, key) for reset in resets)
    table.add_note("Bytes of state a lane: Craftax {:,}, jaxenv {:,}", *map(_bytes_a_lane, starts))


def _report_race(
    report: Report, title: str, workloads: Mapping[str, Workload], n: int, steps: int
) -> Table:
    table = report.add_table(
        f"{title}, {n:,} lanes",
        *("Contender", "Steps/s", "Ratio", "Compile, s", "Memory, MB"),
        method=f"{describe_race(steps)} Ours are timed once episodes end at their usual rate.",
    )
    timings = race_workloads(workloads, n, steps, rounds=5)
    first = next(iter(timings.values())).steps_per_second
    for name, (rate, seconds, memory) in timings.items():
        costs = cell("{:.1f}", seconds), cell("{:.0f}", memory / 1e6)
        table.add_row(name, cell("{:,.0f}", rate), ratio(rate / first), *costs)
    return table


def _bytes_a_lane(state: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state)) // LANES
