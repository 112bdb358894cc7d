"""All devices against one, and what unrolling a rollout's loop gains."""

import time

import jax

import jaxenv
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import contender, race, race_workloads, rollout_workload

WORK = {"Acrobot-v1": (4096, 128), "MinAtar/Seaquest-v1": (1024, 32)}


def report() -> None:
    mesh = jax.make_mesh((jax.device_count(),), ("lanes",), (jax.sharding.AxisType.Auto,))
    columns = "Task", "Lanes", "One", "All", "Ratio", "Cores that one keeps busy"
    heading(f"{mesh.size} devices against one (M steps/s)", *columns)
    for id, (n, steps) in WORK.items():
        env = jaxenv.make(id)
        one, every = jaxenv.Batch(env, n), jaxenv.Batch(env, n, mesh=mesh)
        entries = {"one": contender(one), "all": contender(every)}
        rates = [t.steps_per_second for t in race(entries, env.spec.action, n, steps).values()]
        cores = _busy_cores(one, steps)
        row(id, f"{n:,}", *map(millions, rates), f"{rates[1] / rates[0]:.2f}x", f"{cores:.2f}")

    env, unrolls = jaxenv.make("CartPole-v1"), (1, 2, 4)
    heading("CartPole-v1 by steps in one pass of the loop (M steps/s)", "Lanes", *map(str, unrolls))
    for n in 64, 4096:
        workloads = {
            str(unroll): rollout_workload(jaxenv.Batch(env, n, unroll=unroll), 128)
            for unroll in unrolls
        }
        timings = race_workloads(workloads, n, 128, rounds=21).values()
        row(f"{n:,}", *(millions(timing.steps_per_second) for timing in timings))


def _busy_cores(batch: jaxenv.Batch, steps: int) -> float:
    policy, key = jaxenv.random_policy(batch), jax.random.key(0)
    play = jax.jit(lambda key: jaxenv.rollout(key, batch, policy, steps)[1].observation)
    jax.block_until_ready(play(key))
    processor, wall = time.process_time(), time.perf_counter()
    for _ in range(10):
        jax.block_until_ready(play(key))
    return (time.process_time() - processor) / (time.perf_counter() - wall)
