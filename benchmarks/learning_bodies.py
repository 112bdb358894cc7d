"""What the presets learn on the planar tasks, and what those agents score in Gymnasium."""

import jax
import numpy as np

import jaxenv
from benchmarks import originals
from benchmarks.exactness import PLANAR, WALKERS
from benchmarks.tables import heading, row
from jaxenv import learn

SEEDS, EPISODES_HERE, EPISODES_THERE = 3, 256, 30


def report() -> None:
    heading(
        "Planar bodies: mean return and its standard error",
        *("Algorithm", "Task", "Steps", "Seed", "Here", "In Gymnasium"),
    )
    for algorithm, ids in ("ppo", PLANAR), ("sac", WALKERS[:2]):
        for id in ids:
            env, settings = jaxenv.make(id), learn.preset(id, algorithm)
            for seed in range(SEEDS):
                agent, _ = learn.train(jax.random.key(seed), env, settings)
                row(algorithm.upper(), id, f"{settings.steps:,}", seed, *scores(id, agent))


def scores(id: str, agent: learn.Policy) -> tuple[str, str]:
    here = jaxenv.evaluate(jax.random.key(999), jaxenv.make(id), agent, EPISODES_HERE)
    there = originals.returns(id, originals.agent_player(agent), EPISODES_THERE)
    error = there.std(ddof=1) / np.sqrt(len(there))
    return f"{here.mean:.5g} ± {here.standard_error:.2g}", f"{there.mean():.5g} ± {error:.2g}"
