"""How time and memory grow with ten times the lanes, and with ten times the steps."""

import jax

import jaxenv
from benchmarks.tables import heading, row
from jaxenv.batch.timing import contender, peak_bytes, race

LANES, STEPS = 4096, 128


def report() -> None:
    heading(
        f"Growth from {LANES:,} lanes and {STEPS} steps", "Task", "Ten times the", "Time", "Memory"
    )
    for id in "CartPole-v1", "Acrobot-v1":
        env = jaxenv.make(id)
        seconds, memory = _cost(env, LANES, STEPS)
        for name, sizes in {"lanes": (10 * LANES, STEPS), "steps": (LANES, 10 * STEPS)}.items():
            more_seconds, more_memory = _cost(env, *sizes)
            row(id, name, f"{more_seconds / seconds:.1f}x", f"{more_memory / memory:.1f}x")
    short, long = (_evaluation_bytes(steps) for steps in (STEPS, 10 * STEPS))
    row("`evaluate` on Pendulum-v1", "steps", "", f"{long / short:.1f}x")


def _cost(env: jaxenv.Env, n: int, steps: int) -> tuple[float, int]:
    timing = race({"": contender(jaxenv.Batch(env, n))}, env.spec.action, n, steps)[""]
    return n * steps / timing.steps_per_second, timing.peak_bytes


def _evaluation_bytes(steps: int) -> int:
    env = jaxenv.make("Pendulum-v1", max_steps=steps)
    play = jax.jit(lambda key: jaxenv.evaluate(key, env, jaxenv.random_policy(env), LANES))
    return peak_bytes(play.lower(jax.random.key(0)).compile())
