"""What the presets learn in Craftax-Classic, and what those agents score in the original."""

import jax

import jaxenv
from benchmarks.survival import CLASSIC
from benchmarks.tables import heading, row
from jaxenv import learn

SEEDS, EPISODES = 3, 512


def report() -> None:
    heading(
        f"{CLASSIC}: mean return, its standard error, and Crafter's score",
        *("Algorithm", "Steps", "Seed", "Here", "Score", "In Craftax", "Score"),
    )
    for algorithm in "ppo", "pqn":
        for steps in 1_000_000, 10_000_000:
            settings = learn.preset(CLASSIC, algorithm, steps=steps)
            for seed in range(SEEDS):
                agent, _ = learn.train(jax.random.key(seed), jaxenv.make(CLASSIC), settings)
                row(algorithm.upper(), f"{steps:,}", seed, *scores(agent))


def scores(agent: learn.Policy) -> list[str]:
    cells = []
    for id in CLASSIC, f"craftax:{CLASSIC}":
        env = jaxenv.make(id)
        found = _evaluate(env, agent)
        cells += [
            f"{found.mean:.2f} ± {found.standard_error:.2f}",
            f"{found.measures(env)['score']:.1f}",
        ]
    return cells


@jax.jit
def _evaluate(env: jaxenv.Env, agent: learn.Policy) -> jaxenv.Evaluation:
    return jaxenv.evaluate(jax.random.key(999), env, agent, EPISODES)
