"""The least memory that a command's sizes ask for, checked before it compiles anything."""

import jax

from jaxenv.core.env import Env
from jaxenv.data.memory import check_fits_devices, check_fits_host, size_in_bytes


def check_rollout(env: Env, lanes: int, steps: int) -> None:
    state, _ = jax.eval_shape(env.reset, jax.random.key(0))
    kept = size_in_bytes((env.spec.observation, env.spec.action, env.spec.reward))
    size = lanes * (size_in_bytes(state) + steps * kept)
    check_fits_devices(size, f"{lanes:,} lanes by {steps:,} steps")


def check_film(env: Env, episodes: int) -> None:
    """How long they last is not known, so count two frames of each, and the one copy of those."""
    frame = jax.eval_shape(lambda key: env.render(env.reset(key)[0].inner), jax.random.key(0))
    check_fits_host(2 * 2 * episodes * size_in_bytes(frame), f"the frames of {episodes:,} episodes")
