"""LunarLander: its speed against EnvPool, and its errors against Box2D."""

import statistics
import time
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.checks import lander_reference as reference
from benchmarks.harness.tables import Report, cell, ratio, series
from jaxenv.batch.timing import race_workloads, rollout_workload

ID, LANES, STEPS, ROUNDS = "LunarLander-v3", 1024, 128, 7
EPISODES = 256
_VARIANTS: dict[str, dict[str, Any]] = {
    "Usual": {},
    "Continuous, with wind and a gravity of -7": {
        "continuous": True,
        "enable_wind": True,
        "gravity": -7.0,
    },
}


def report_speed(report: Report) -> None:
    table = report.add_table(
        f"LunarLander, {LANES:,} lanes (thousands of steps/s)",
        *("Play", "`rollout`", "EnvPool", "Ratio", "Compile, s"),
        method=f"The median round of {STEPS} steps, with resets. EnvPool has a thread for each "
        "core, and its clock stops while its actions are chosen.",
    )
    env = jaxenv.make(ID)
    pilots = {
        "Random": lambda key, seen: jax.random.randint(key, seen.shape[:-1], 0, 4),
        "Gymnasium's pilot": lambda key, seen: reference.pilot(seen),
    }
    for name, act in pilots.items():
        workload = rollout_workload(
            jaxenv.Batch(env, LANES), STEPS, lambda key, seen, act=act: act(key, seen.observation)
        )
        ours, seconds, _ = race_workloads({name: workload}, LANES, STEPS, ROUNDS)[name]
        theirs = _measure_envpool(jax.jit(act))
        rates = (cell("{:,.0f}", each / 1e3) for each in (ours, theirs))
        table.add_row(name, *rates, ratio(ours / theirs), cell("{:.1f}", seconds))


def report_errors(report: Report) -> None:
    table = report.add_table(
        "Errors against Box2D (the largest in an observation)",
        *("Options", "Kind of step", "Steps", "Median, 99%, worst", "Other flags", "Other endings"),
        method=f"Each step starts from Box2D's own state. They are those of {EPISODES} episodes of "
        "random play, and as many of Gymnasium's pilot.",
    )
    for name, options in _VARIANTS.items():
        task = reference.make_original(**options)
        steps = reference.record_both_ways(task, EPISODES)
        _, seen, _, ends = jax.device_get(reference.replay_steps(jaxenv.make(ID, **options), steps))
        errors, flags = np.split(abs(seen - steps.observation), [6], axis=1)
        for kind, rows in reference.sort_steps(steps).items():
            table.add_row(
                *(name, kind, cell("{:,}", rows.sum())),
                series("{:.0e}", np.quantile(errors[rows].max(axis=1), (0.5, 0.99, 1))),
                *(flags[rows].any(axis=1).sum(), (ends != steps.terminated)[rows].sum()),
            )


def _measure_envpool(act: Any) -> float:
    import envpool

    pool = envpool.make_gymnasium(ID, num_envs=LANES)
    (observation, _), seconds = pool.reset(), np.zeros(2 + ROUNDS)
    for step in range(len(seconds) * STEPS):
        action = np.asarray(act(jax.random.key(step), observation), np.int32)
        began = time.perf_counter()
        observation, *_ = pool.step(action)
        seconds[step // STEPS] += time.perf_counter() - began
    return LANES * STEPS / statistics.median(seconds[2:])
