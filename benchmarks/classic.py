"""Classic control against gymnax, and against the simulators that Python steps."""

import statistics
import time
from typing import Any

import numpy as np

import jaxenv
from benchmarks.contenders import KEY_TYPES, gymnax
from benchmarks.tables import geometric_means, heading, millions, row, versus, versus_heading
from jaxenv.batch.timing import looped_workload, race_workloads, rollout_workload

IDS = "CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"
LANES, FEW_LANES, STEPS = 4096, 64, 128


def report() -> None:
    for n in LANES, FEW_LANES:
        versus_heading(f"Classic control, {n:,} lanes")
        geometric_means(
            [
                versus(id, jaxenv.make(id), {"gymnax": gymnax(id, n)}, n, STEPS, tune=True)
                for id in IDS
            ]
        )
    other_contenders()


def other_contenders() -> None:
    import envpool
    import gymnasium

    id = "CartPole-v1"
    env = jaxenv.make(id)
    workloads = {
        f"gymnax, {impl} keys": looped_workload(
            gymnax(id, LANES, impl), env.spec.action, LANES, STEPS
        )
        for impl in KEY_TYPES
    }
    workloads["jaxenv"] = rollout_workload(jaxenv.Batch(env, LANES), STEPS)
    timings = race_workloads(workloads, LANES, STEPS)
    rates = {name: timing.steps_per_second for name, timing in timings.items()}
    rates["Gymnasium's NumPy vector env"] = _from_python(gymnasium.make_vec(id, LANES))
    rates["EnvPool"] = _from_python(envpool.make_gymnasium(id, num_envs=LANES))
    heading(f"{id}, {LANES:,} lanes: other contenders", "Contender", "M steps/s", "jaxenv's ratio")
    for name, rate in rates.items():
        row(name, millions(rate), f"{rates['jaxenv'] / rate:.1f}x")


def _from_python(vector_env: Any, rounds: int = 5) -> float:
    actions = np.random.default_rng(0).integers(2, size=(STEPS, LANES))
    vector_env.reset()
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        for action in actions:
            vector_env.step(action)
        seconds.append(time.perf_counter() - start)
    return actions.size / statistics.median(seconds)
