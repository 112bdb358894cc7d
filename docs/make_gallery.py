"""Write docs/gallery: a GIF of each environment, and an overview of several.

Run it from the repository's root: python -m docs.make_gallery
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image, ImageOps

import jaxenv
from benchmarks.checks.lander_reference import pilot
from docs.generate.environments import find_pictured, picture_name
from jaxenv import learn
from jaxenv.core.files import write_atomically
from jaxenv.core.tree import select
from jaxenv.render import colours
from jaxenv.render.gif import encode_gif

GALLERY = Path(__file__).with_name("gallery")
GAITS = Path(__file__).parents[1] / "tests" / "fixtures" / "gaits"
FRAMES, FPS = 72, 10
TILE_PIXELS, MARGIN = 128, 3
OVERVIEW = [
    [
        "Walker2d-v5",
        "MinAtar/Breakout-v1",
        "Taxi-v4",
        "MinAtar/Freeway-v1",
        "Game2048-v0",
        "Tag-v0",
    ],
    [
        "MiniGrid-DoorKey-8x8-v0",
        "Snake-v0",
        "MinAtar/SpaceInvaders-v1",
        "MPE/SimpleSpread-v0",
        "Courier-v0",
        "FrozenLake8x8-v1",
    ],
]
# Steps between frames, for the tasks that change too slowly to watch step by step.
STRIDES = {
    "Acrobot-v1": 2,
    "CartPole-v1": 2,
    "Craftax-Classic-Symbolic-v1": 2,
    "Craftax-Symbolic-v1": 2,
    "Go-v0": 2,
    "Hex-v0": 2,
    "Hopper-v5": 6,
    "LunarLander-v3": 4,
    "Maze-v0": 3,
    "MinAtar/Asterix-v1": 3,
    "MinAtar/Seaquest-v1": 3,
    "MinAtar/SpaceInvaders-v1": 2,
    "MiniGrid-DoorKey-8x8-v0": 3,
    "MiniGrid-Empty-8x8-v0": 3,
    "MiniGrid-FourRooms-v0": 3,
    "MiniGrid-LavaGapS7-v0": 2,
    "MountainCar-v0": 2,
    "MountainCarContinuous-v0": 2,
    "Overcooked-v0": 3,
    "Swimmer-v5": 2,
    "Walker2d-v5": 6,
    "bsuite/DiscountingChain-v0": 3,
    "dm_control/acrobot-swingup-v0": 8,
    "dm_control/ball_in_cup-catch-v0": 3,
    "dm_control/cartpole-balance-v0": 8,
    "dm_control/cheetah-run-v0": 4,
    "dm_control/pendulum-swingup-v0": 4,
    "dm_control/point_mass-easy-v0": 10,
}


def deliver(timestep: jaxenv.TimeStep, random: Any) -> Any:
    cos, sin = timestep.observation["vector"][:2]
    hands = timestep.action_mask["discrete"][1] @ jnp.arange(3)
    return {"continuous": 2 * jnp.arctan2(sin, cos)[None], "discrete": jnp.array([2, hands])}


def spread(timestep: jaxenv.TimeStep, random: Any) -> Any:
    seen, agents = timestep.observation, np.arange(3)
    own_landmark = seen[:, 4:10].reshape(3, 3, 2)[agents, agents]
    x, y = (3 * own_landmark - 1.2 * seen[:, :2]).T
    return jnp.argmax(jnp.stack([0 * x + 0.2, -x, x, -y, y]), axis=0)


def chase(timestep: jaxenv.TimeStep, random: Any) -> Any:
    """Let the prey run along a wall, and each predator follow it in its own erratic way."""
    places = timestep.observation[0, :-1].reshape(-1, 4)[:, :2]
    x, y = (places[-1] - places).T
    towards = jnp.where(jnp.abs(x) > jnp.abs(y), 1 + (x < 0), 3 + (y < 0))
    return jnp.where(jnp.arange(len(x)) % 5 >= random, towards, random).at[-1].set(1)


def seek_fruit(timestep: jaxenv.TimeStep, random: Any) -> Any:
    head, fruit = (jnp.argwhere(timestep.observation[..., i], size=1)[0] for i in (1, 3))
    down, right = fruit - head
    return jnp.argmax(jnp.where(timestep.action_mask, jnp.array([-down, right, down, -right]), -99))


def follow_ball(timestep: jaxenv.TimeStep, random: Any) -> Any:
    paddle, ball, trail, _ = timestep.observation.any(axis=0).argmax(axis=0)
    return jnp.select([2 * ball - trail < paddle, 2 * ball - trail > paddle], [1, 2], 0)


def stay_submerged(timestep: jaxenv.TimeStep, random: Any) -> Any:
    return jnp.where(timestep.observation[:3, :, 0].any(), 4, random)


def imitate(agent: learn.Policy, timestep: jaxenv.TimeStep, random: Any) -> Any:
    return agent.act(jax.random.key(0), timestep.observation)


# Each takes the timestep and a random action. A task with no script or gait is played at random.
SCRIPTS: dict[str, Callable[[jaxenv.TimeStep, Any], Any]] = {
    "Acrobot-v1": lambda timestep, _: 2 * (timestep.observation[5] > 0),
    "Courier-v0": deliver,
    "LunarLander-v3": lambda timestep, _: pilot(timestep.observation),
    "MPE/SimpleSpread-v0": spread,
    "MinAtar/Breakout-v1": follow_ball,
    "MinAtar/Freeway-v1": lambda timestep, _: 1,
    "MinAtar/Seaquest-v1": stay_submerged,
    "MountainCar-v0": lambda timestep, _: 2 * (timestep.observation[1] > 0),
    "MountainCarContinuous-v0": lambda timestep, _: jnp.sign(timestep.observation[1:]),
    "Pendulum-v1": lambda timestep, _: jnp.sign(timestep.observation[2:]),
    "Snake-v0": seek_fruit,
    "Tag-v0": chase,
}


def frames_of(env_id: str, env: jaxenv.Env) -> np.ndarray:
    """Return `FRAMES` pictures of one episode after another."""
    if isinstance(env, jaxenv.envs.Craftax | jaxenv.envs.CraftaxClassic):
        env = env.replace(zoom=3)
    script = SCRIPTS.get(env_id, lambda timestep, random: random)
    if (gait := GAITS / f"{env_id}.npz").exists():
        script = functools.partial(imitate, learn.load_policy(gait))

    def step(now: Any, keys: jax.Array) -> tuple[Any, Any]:
        state, timestep = now
        action = script(timestep, jaxenv.random_policy(env)(keys[0], timestep))
        return select(state.done, env.reset(keys[1]), env.step(keys[1], state, action)), state.inner

    @jax.jit
    def film(key: jax.Array) -> jax.Array:
        stride = STRIDES.get(env_id, 1)
        _, states = jax.lax.scan(step, env.reset(key), jax.random.split(key, (FRAMES * stride, 2)))
        return jax.lax.map(env.render, jax.tree.map(lambda leaf: leaf[::stride], states))

    return np.asarray(film(jax.random.key(0)))


def tile(frames: np.ndarray) -> np.ndarray:
    size, resampling = (TILE_PIXELS, TILE_PIXELS), Image.Resampling.BOX
    squares = (ImageOps.pad(Image.fromarray(f), size, resampling, colours.WHITE) for f in frames)
    return np.array([ImageOps.expand(square, MARGIN, colours.DARK) for square in squares])


def save(name: str, frames: np.ndarray) -> None:
    content = encode_gif(frames, FPS)
    write_atomically(GALLERY / name, content, overwrite=True)
    print(f"wrote {name}, {len(content) / 1000:.0f} kB")


if __name__ == "__main__":
    films = {}
    for env_id, env in find_pictured().items():
        films[env_id] = frames_of(env_id, env)
        save(picture_name(env_id), films[env_id])
    rows = [np.concatenate([tile(films[env_id]) for env_id in row], axis=2) for row in OVERVIEW]
    save("overview.gif", np.concatenate(rows, axis=1))
