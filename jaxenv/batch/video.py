"""Recording a policy at play."""

from pathlib import Path

import jax
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.evaluate import play_until_done, step_at
from jaxenv.batch.lanes import Lanes
from jaxenv.batch.policies import Policy, random_policy, starting_memory
from jaxenv.batch.rollout import RolloutState, first_state
from jaxenv.core import keys
from jaxenv.core.blame import blame
from jaxenv.core.compiling import call_compiled, compile_for
from jaxenv.core.env import Env
from jaxenv.core.files import PathLike, check_writable, write_atomically
from jaxenv.core.types import Key, PyTree
from jaxenv.render.gif import GifPath, encode_gif, tiled


def save_gif(
    key: Key,
    env: Env,
    path: PathLike,
    policy: Policy | None = None,
    *,
    episodes: int = 1,
    max_steps: int = 500,
    fps: float = 20,
    memory: PyTree = None,
    overwrite: bool = False,
) -> Path:
    """Write a GIF of some `episodes` side by side, and return its path, which a notebook plays.

    It ends with the last episode or after `max_steps`. `policy` and `memory` are as in `rollout`;
    the default is random play.

    Raises:
        NotImplementedError: `env` has no `render`.
        FileExistsError: `path` exists, and `overwrite` is not set.
        ValueError: `path` does not end in .gif, or `fps` is not above 0 and at most 50.

    Examples:
        >>> print(jaxenv.save_gif(key, jaxenv.make("CartPole-v1"), "poles.gif", episodes=4).name)
        poles.gif
    """
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"{path} must end in .gif")
    if not 0 < fps <= 50:
        raise ValueError(f"a GIF plays at more than 0 and at most 50 frames a second, got {fps}")
    check_writable(path, overwrite)
    frames = render_episodes(key, env, policy or random_policy(env), episodes, max_steps, memory)
    write_atomically(path, encode_gif(tiled(frames), fps), overwrite=overwrite)
    return GifPath(path)


def render_episodes(
    key: Key, env: Env, policy: Policy, episodes: int, max_steps: int, memory: PyTree = None
) -> np.ndarray:
    """Return frames of shape `(time, episodes, height, width, 3)`, from first state to last."""
    if episodes < 1 or max_steps < 1:
        raise ValueError(f"episodes and max_steps must be at least 1, got {episodes}, {max_steps}")
    batch = Batch(env, episodes, autoreset=False)
    start = call_compiled(first_state, key, batch, starting_memory(policy, memory))
    fixed = keys.to_flat(key), batch, policy
    step = compile_for(step_at, np.int32(1), *fixed, start)
    draw = compile_for(_draw, batch, start.state.inner)

    def advance(time: int, now: RolloutState) -> tuple[RolloutState, jax.Array]:
        now = step(np.int32(time), *fixed, now)
        return now, draw(batch, now.state.inner)

    first = np.asarray(draw(batch, start.state.inner))
    if first.dtype != np.uint8 or first.shape[3:] != (3,):
        found = f"{first.dtype}{list(first.shape[1:])}"
        with blame(env.render):
            raise ValueError(f"{type(env).__name__}.render must give uint8[H, W, 3], got {found}")
    return np.stack([first, *play_until_done(advance, start, range(1, max_steps + 1))])


def _draw(batch: Batch, inner: PyTree) -> jax.Array:
    lanes = Lanes(batch.env, {}, keys.DEFAULT)
    return jax.vmap(batch.env.render, axis_size=batch.n)(lanes.with_typed_keys(inner))
