"""Filming a policy at play."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.lanes import Lanes
from jaxenv.batch.policies import Policy, act, random_policy
from jaxenv.batch.rollout import RolloutState, first_state
from jaxenv.core import keys
from jaxenv.core.env import Env
from jaxenv.core.files import PathLike, check_writable, write_atomically
from jaxenv.render.gif import encode_gif, tiled


def save_gif(
    key: jax.Array,
    env: Env,
    path: PathLike,
    policy: Policy | None = None,
    *,
    episodes: int = 1,
    max_steps: int = 500,
    fps: float = 20,
    memory: Any = None,
    overwrite: bool = False,
) -> Path:
    """Write a GIF of one episode, or of several side by side, and return its path.

    It ends with the last episode or after `max_steps`. `policy` and `memory` are as in `rollout`;
    the default is random play. An env without `render` raises `NotImplementedError`.
    """
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"{path} must end in .gif")
    if not 0 < fps <= 50:
        raise ValueError(f"a GIF plays at more than 0 and at most 50 frames a second, got {fps}")
    check_writable(path, overwrite)
    frames = film(key, env, policy or random_policy(env), episodes, max_steps, memory)
    write_atomically(path, encode_gif(tiled(frames), fps), overwrite=overwrite)
    return Path(path)


def film(
    key: jax.Array, env: Env, policy: Policy, episodes: int, max_steps: int, memory: Any = None
) -> np.ndarray:
    """Return frames of shape `(time, episodes, height, width, 3)`, from first state to last."""
    if episodes < 1 or max_steps < 1:
        raise ValueError(f"episodes and max_steps must be at least 1, got {episodes}, {max_steps}")
    batch, lanes = Batch(env, episodes, autoreset=False), Lanes(env, {}, keys.DEFAULT)

    @jax.jit
    def draw(inner: Any) -> jax.Array:
        return jax.vmap(env.render, axis_size=episodes)(lanes.live(inner))

    @jax.jit
    def step(time: int, now: RolloutState) -> RolloutState:
        policy_key, step_key = jax.random.split(jax.random.fold_in(keys.flat(key), time))
        action, remembered = act(policy, policy_key, now.timestep, now.memory)
        return RolloutState(*batch.step(step_key, now.state, action), remembered)

    now = first_state(key, batch, memory)
    frames = [np.asarray(draw(now.state.inner))]
    if frames[0].dtype != np.uint8 or frames[0].shape[3:] != (3,):
        found = f"{frames[0].dtype}{list(frames[0].shape[1:])}"
        raise ValueError(f"{type(env).__name__}.render must give uint8[H, W, 3], got {found}")
    while len(frames) <= max_steps and not np.asarray(now.state.done).all():
        now = step(len(frames), now)
        frames.append(np.asarray(draw(now.state.inner)))
    return np.stack(frames)
