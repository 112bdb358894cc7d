"""Our tasks beside the peers' own, under gymnax's, JaxMARL's and Brax's wrappers and learner."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.tables import heading, millions, row
from jaxenv.batch.timing import Contender, race

STEPS_FOR_LANES = {4: 4096, 1024: 64}
GYMNAX_IDS = {
    "CartPole-v1": "CartPole-v1",
    "Pendulum-v1": "Pendulum-v1",
    "MinAtar/Breakout-v1": "Breakout-MinAtar",
}


def under_gymnax(env: Any, params: Any, n: int) -> Contender:
    """Return PureJaxRL's way of stepping, which keeps the observation, reward, flags and return."""
    from gymnax.wrappers import FlattenObservationWrapper, LogWrapper

    env = LogWrapper(FlattenObservationWrapper(env))

    def reset(key: jax.Array) -> Any:
        return jax.vmap(env.reset, (0, None))(jax.random.split(key, n), params)[1]

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        each_lane = jax.vmap(env.step, (0, 0, 0, None))
        seen, state, *rest, info = each_lane(jax.random.split(key, n), state, action, params)
        return state, (seen, *rest, info["returned_episode_returns"])

    return Contender(reset, step)


def under_jaxmarl(env: Any, n: int) -> Contender:
    """Return the way in which JaxMARL's Q-learners collect their steps."""
    from jaxmarl.wrappers.baselines import CTRolloutManager, MPELogWrapper

    manager = CTRolloutManager(MPELogWrapper(env), batch_size=n)

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        actions = dict(zip(env.agents, jnp.unstack(action, axis=1), strict=True))
        seen, state, reward, done, info = manager.batch_step(key, state, actions)
        return state, (seen, reward, done, info["returned_episode_returns"])

    return Contender(lambda key: manager.batch_reset(key)[1], step)


def compare(name: str, spec: Any, under: Callable[..., Contender], ours: Any, theirs: Any) -> None:
    cells = []
    for n, steps in STEPS_FOR_LANES.items():
        timings = race({"ours": under(*ours, n), "theirs": under(*theirs, n)}, spec, n, steps)
        own, peer = (timing.steps_per_second for timing in timings.values())
        cells.append(f"{millions(own)} / {millions(peer)}, {own / peer:.1f}x")
    row(name, *cells)


def report_wrappers() -> None:
    import gymnax

    to_jaxmarl = jaxenv.interop.jaxmarl.to_jaxmarl  # Unlike a plain import, it keeps `sys.stdout`.
    import jaxmarl

    title = "Under the peer's wrappers (M steps/s; pairs are ours / its own task's)"
    heading(title, "Task", *(f"{n:,} lanes" for n in STEPS_FOR_LANES))
    for id, its_id in GYMNAX_IDS.items():
        env = jaxenv.make(id)
        exported = jaxenv.interop.gymnax.to_gymnax(env)
        compare(f"gymnax, {id}", env.spec.action, under_gymnax, exported, gymnax.make(its_id))
    env, peer = jaxenv.make("MPE/SimpleSpread-v0"), jaxmarl.make("MPE_simple_spread_v3")
    compare("JaxMARL, SimpleSpread", env.spec.action, under_jaxmarl, [to_jaxmarl(env)], [peer])


def under_brax(env: Any) -> float:
    """Return the steps a second of Brax's PPO. Runs cannot take turns, so the best epoch counts."""
    from examples import brax_pendulum as example

    jax.device_put_replicated = example.device_put_replicated
    rates: list[float] = []
    example.train.train(
        env,
        **example.SETTINGS | {"num_timesteps": 800_000, "num_resets_per_eval": 0},
        episode_length=200,
        num_evals=21,
        run_evals=False,
        max_devices_per_host=1,
        progress_fn=lambda _, metrics: rates.append(metrics["training/sps"]),
    )
    return max(rates)


def report_brax() -> None:
    """Brax has no Pendulum. Its `fast` has no physics, so it shows the learner's own speed."""
    from brax.envs import get_environment

    ours = under_brax(jaxenv.interop.brax.to_brax(jaxenv.make("Pendulum-v1")))
    nearest = under_brax(get_environment("inverted_pendulum", backend="spring"))
    heading("Brax's PPO, 128 lanes", "Task", "Thousand steps/s", "Ours over it")
    for name, speed in [
        ("Our Pendulum-v1", ours),
        ("Its inverted_pendulum, spring", nearest),
        ("Its `fast`, which has no physics", under_brax(get_environment("fast"))),
    ]:
        row(name, f"{speed / 1e3:.0f}", f"{ours / speed:.2f}x")


def report() -> None:
    report_wrappers()
    report_brax()
