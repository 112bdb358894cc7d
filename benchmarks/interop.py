"""Jumanji's Maze under our `Batch`, and our vector env against Gymnasium's and EnvPool's."""

import statistics
import time
import warnings
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import Contender, contender, race

MAZE_LANES, MAZE_STEPS = 1024, 100
VECTOR_LANES, ROUNDS = 4096, 15


def jumanji_maze() -> Contender:
    """Its two auto-reset wrappers are one: this is `AutoResetWrapper` under `VmapWrapper`."""
    import jumanji
    from jumanji.wrappers import VmapAutoResetWrapper

    env = VmapAutoResetWrapper(jumanji.make("Maze-v0"))

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state, ts = env.step(state, action)
        return state, (ts.observation, ts.reward, ts.step_type, ts.discount)

    return Contender(lambda key: env.reset(jax.random.split(key, MAZE_LANES))[0], step)


def report_maze() -> None:
    """A scan is as long as the time limit, so each holds its fair share of resets."""
    env = jaxenv.make("jumanji:Maze-v0")
    entries = {"jaxenv.Batch": contender(jaxenv.Batch(env, MAZE_LANES))}
    entries["Jumanji's VmapAutoResetWrapper"] = jumanji_maze()
    timings = race(entries, env.spec.action, MAZE_LANES, MAZE_STEPS, rounds=5)
    ours = timings["jaxenv.Batch"].steps_per_second
    title = f"Jumanji's Maze, {MAZE_LANES:,} lanes"
    heading(title, "Resets by", "M steps/s", "Ours over it", "Compile, s")
    for name, timing in timings.items():
        speed = timing.steps_per_second
        row(name, millions(speed), f"{ours / speed:.1f}x", f"{timing.compile_seconds:.1f}")


def report_vector_envs() -> None:
    """All three restart on the next step, and return NumPy arrays to a Python loop."""
    import envpool
    import gymnasium

    with warnings.catch_warnings(action="ignore"):
        ours = jaxenv.interop.gymnasium.to_gymnasium_vector(
            jaxenv.make("CartPole-v1"), VECTOR_LANES
        )
        envs = {
            "jaxenv": (ours, 500),
            "Gymnasium's NumPy CartPole": (gymnasium.make_vec("CartPole-v1", VECTOR_LANES), 500),
            "EnvPool": (envpool.make_gymnasium("CartPole-v1", num_envs=VECTOR_LANES), 20),
        }
        for env, _ in envs.values():
            env.reset()
    actions = np.random.default_rng(0).integers(2, size=(500, VECTOR_LANES))

    def seconds_a_step(env: Any, steps: int) -> float:
        start = time.perf_counter()
        for action in actions[:steps]:
            env.step(action)
        return (time.perf_counter() - start) / steps

    turns = [{name: seconds_a_step(*envs[name]) for name in envs} for _ in range(1 + ROUNDS)][1:]
    seconds = {name: statistics.median(turn[name] for turn in turns) for name in envs}
    title = f"Gymnasium's vector interface on CartPole, {VECTOR_LANES:,} lanes, stepped from Python"
    heading(title, "Vector env", "M steps/s", "Ours over it")
    for name, each in seconds.items():
        row(name, millions(VECTOR_LANES / each), f"{each / seconds['jaxenv']:.2f}x")


def report() -> None:
    report_maze()
    report_vector_envs()
