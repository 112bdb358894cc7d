"""What each algorithm learns with each task's preset, scored by `evaluate` over 256 episodes."""

from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.tables import heading, row
from jaxenv import learn

EPISODES, SEEDS = 256, 5
CLASSIC = "CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"
OTHERS = ("pqn", "CartPole-v1"), ("sac", "Pendulum-v1")
STRUCTURED: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
    ("bsuite/MemoryChain-v0", {}, {}),
    ("bsuite/MemoryChain-v0", {}, {"memory_size": 0}),
    ("Taxi-v4", {}, {}),
    ("MiniGrid-DoorKey-8x8-v0", {}, {}),
    ("Courier-v0", {"camera": False}, {}),
    ("Courier-v0", {}, {"steps": 100_000}),
    ("MPE/SimpleSpread-v0", {}, {}),
    ("MPE/SimpleSpread-v0", {}, {"central_critic": False}),
    ("Tag-v0", {"predator_num": 3, "map_width": 12, "map_length": 12}, {}),
]


def report() -> None:
    seeds_heading(f"Classic control, {SEEDS} seeds")
    for algorithm, id in *(("ppo", id) for id in CLASSIC), *OTHERS:
        each_seed(algorithm, id, {}, range(SEEDS))
    one_seed_heading("Other kinds of task")
    for id, params, changes in STRUCTURED:
        one_seed(id, params, changes)


def seeds_heading(title: str) -> None:
    heading(title, "Algorithm", "Task", "Steps", "Mean return of each seed")


def each_seed(algorithm: str, id: str, params: dict[str, Any], seeds: range) -> None:
    env, settings = jaxenv.make(id, **params), learn.preset(id, algorithm)
    agents = (learn.train(jax.random.key(seed), env, settings)[0] for seed in seeds)
    scores = ", ".join(f"{score(env, agent):.4g}" for agent in agents)
    row(algorithm.upper(), id, f"{settings.steps:,}", scores)


def one_seed_heading(title: str) -> None:
    columns = "Task", "Steps", "Random play", "In training, by fifths", "Trained"
    heading(f"{title}, seed 0", *columns)


def one_seed(id: str, params: dict[str, Any], changes: dict[str, Any]) -> None:
    env, settings = jaxenv.make(id, **params), learn.preset(id, **changes)
    agent, metrics = jax.device_get(learn.train(jax.random.key(0), env, settings))
    first_team = "".join(f"_{name}" for name, _ in env.spec.teams[:1])
    totals = np.nan_to_num(metrics[f"mean_return{first_team}"]) * metrics["episodes"]
    fifths = zip(np.array_split(totals, 5), np.array_split(metrics["episodes"], 5), strict=True)
    given = [f"`{name}={value}`" for name, value in (params | changes).items() if name != "steps"]
    row(
        " ".join([id, *given]),
        f"{settings.steps:,}",
        f"{score(env, None):.3g}",
        ", ".join(f"{total.sum() / count.sum():.3g}" for total, count in fifths),
        # In a checked env, a masked action would raise.
        f"{score(env.replace(checked=True), agent):.3g}",
    )


@jax.jit
def score(env: jaxenv.Env, agent: learn.Policy | None) -> jax.Array:
    """Return the mean return of an agent or of random play; with teams, that of the first."""
    policy, memory = (agent, agent.memory) if agent else (jaxenv.random_policy(env), None)
    means = jaxenv.evaluate(jax.random.key(999), env, policy, EPISODES, memory=memory).mean
    return (means[: env.spec.teams[0][1]] if env.spec.teams else means).mean()
