"""Every id beside its floor: a loop that computes nothing, and writes outputs of the same size."""

import math

import jax

import jaxenv
from benchmarks.contenders import floor
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import Workload, race_workloads, rollout_workload

# Below this, the allocator reuses a rollout's memory, so fresh pages do not count.
MOST_BYTES = 2**24
# By half of this, episodes end at their usual rate.
FEWEST_STEPS_IN_ALL = 512


def report() -> None:
    heading(
        "Every id (M steps/s)",
        *("Task", "Lanes", "Steps", "`rollout`", "Floor", "Floor over ours", "Compile, s"),
    )
    for id in jaxenv.registered():
        measure(id, jaxenv.make(id))
        jax.clear_caches()


def measure(name: str, env: jaxenv.Env) -> None:
    seen = jax.tree.leaves(env.spec.observation)
    size = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in seen)
    n = 1024 if size < 2048 else 64 if size > 16384 else 256
    steps, idle = min(MOST_BYTES // (n * size), 128), floor(env, n)
    workloads = {
        "ours": rollout_workload(jaxenv.Batch(env, n), steps),
        "floor": Workload(
            idle.reset, lambda key, count: idle.scan((jax.random.split(key, steps), None), count)
        ),
    }
    rounds = max(11, FEWEST_STEPS_IN_ALL // steps)
    ours, least = race_workloads(workloads, n, steps, rounds).values()
    speeds = ours.steps_per_second, least.steps_per_second
    gap = f"{speeds[1] / speeds[0]:.1f}x"
    row(name, f"{n:,}", steps, *map(millions, speeds), gap, f"{ours.compile_seconds:.1f}")
