"""Every id beside its floor: a loop that computes nothing, and writes outputs of the same size."""

import math

import jax

import jaxenv
from benchmarks.contenders import floor
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import Workload, race_workloads, rollout_workload

LANES = 1024
# Below this, the allocator reuses a rollout's memory, so fresh pages do not count.
MOST_BYTES = 2**24


def report() -> None:
    heading(
        f"Every id with {LANES:,} lanes (M steps/s)",
        *("Task", "Steps", "`rollout`", "Floor", "Floor over ours", "Compile, s"),
    )
    for id in jaxenv.registered():
        measure(id, jaxenv.make(id))
        jax.clear_caches()


def measure(name: str, env: jaxenv.Env) -> None:
    seen = jax.tree.leaves(env.spec.observation)
    size = LANES * sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in seen)
    steps, idle = min(max(MOST_BYTES // size, 1), 128), floor(env, LANES)
    workloads = {
        "ours": rollout_workload(jaxenv.Batch(env, LANES), steps),
        "floor": Workload(
            idle.reset, lambda key, count: idle.scan((jax.random.split(key, steps), None), count)
        ),
    }
    ours, least = race_workloads(workloads, LANES, steps).values()
    speeds = ours.steps_per_second, least.steps_per_second
    gap = f"{speeds[1] / speeds[0]:.1f}x"
    row(name, steps, *map(millions, speeds), gap, f"{ours.compile_seconds:.1f}")
