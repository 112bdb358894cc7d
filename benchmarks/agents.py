"""Several agents: SimpleSpread against JaxMARL, and how Tag grows with its predators."""

from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.tables import heading, row, versus, versus_heading
from jaxenv.batch.timing import Contender, contender, race
from jaxenv.envs import SimpleSpread, Tag

LANES, STEPS = 1024, 32
TAG_LANES = 64


def jaxmarl(name: str, n: int, **options: Any) -> Contender:
    """JaxMARL's `step` resets a finished episode itself, and has a dict entry for each agent."""
    _ = jaxenv.interop.jaxmarl  # Unlike a plain import, it keeps the report's `sys.stdout`.
    import jaxmarl

    env = jaxmarl.make(name, **options)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        actions = dict(zip(env.agents, jnp.unstack(action, axis=1), strict=True))
        keys = jax.random.split(key, n)
        observation, state, reward, done, _ = jax.vmap(env.step)(keys, state, actions)
        return state, (observation, reward, done["__all__"])

    return Contender(lambda key: jax.vmap(env.reset)(jax.random.split(key, n))[1], step)


def report_spread() -> None:
    # JaxMARL prints as it is imported, which would split the table.
    peers = {
        action_type: jaxmarl("MPE_simple_spread_v3", LANES, action_type=action_type)
        for action_type in ("Discrete", "Continuous")
    }
    versus_heading(f"SimpleSpread, {LANES:,} lanes")
    for action_type, peer in peers.items():
        env = SimpleSpread(continuous_actions=action_type == "Continuous")
        versus(f"{action_type} actions", env, {"JaxMARL": peer}, LANES, STEPS)


def report_tag() -> None:
    columns = "Predators", "Microseconds a game step", "Nanoseconds an agent", "Bytes an agent"
    heading(f"Tag with partial observations, {TAG_LANES} lanes", *columns)
    for predators in 10, 30, 100, 300, 1000:
        env = Tag(predator_num=predators, partial_observation=True)
        entries = {"Tag": contender(jaxenv.Batch(env, TAG_LANES))}
        timing = race(entries, env.spec.action, TAG_LANES, STEPS)["Tag"]
        row(
            f"{predators:,}",
            f"{1e6 / timing.steps_per_second:.3g}",
            f"{1e9 / timing.steps_per_second / env.agents:.3g}",
            f"{timing.peak_bytes / (TAG_LANES * STEPS * env.agents):.3g}",
        )


def report() -> None:
    report_spread()
    report_tag()
