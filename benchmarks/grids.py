"""MiniGrid, 2048 and Snake, against NAVIX, XLand-MiniGrid, Jumanji and Pgx.

In each row, jaxenv's observation has the shape and dtype of its peer's, with two exceptions.
XLand-MiniGrid writes two numbers a cell to our three, and hides nothing behind walls. Snake has six
bools a cell to Jumanji's five floats, so a second row gives it Jumanji's observation. All get the
same uniform actions, masked or not, and none writes its mask.
"""

from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.contenders import pgx
from benchmarks.tables import versus, versus_heading
from jaxenv.batch.timing import Contender
from jaxenv.envs.games import Game2048, Snake
from jaxenv.envs.grid import DoorKey, Empty, FourRooms, LavaGap
from jaxenv.specs import Box

LANES, STEPS = 1024, 32
# Each task's ids in NAVIX and in XLand-MiniGrid, which has no lava.
MINIGRID = {
    "MiniGrid-Empty-8x8-v0": (Empty, "Navix-Empty-8x8-v0", "MiniGrid-Empty-8x8"),
    "MiniGrid-FourRooms-v0": (FourRooms, "Navix-FourRooms-v0", "MiniGrid-FourRooms"),
    "MiniGrid-DoorKey-8x8-v0": (DoorKey, "Navix-DoorKey-8x8-v0", "MiniGrid-DoorKey-8x8"),
    "MiniGrid-LavaGapS7-v0": (LavaGap, "Navix-LavaGapS7-v0", None),
}


class OneHot2048(Game2048):
    """2048 with Pgx's observation."""

    @property
    def spec(self) -> jaxenv.EnvSpec:
        return jaxenv.EnvSpec(observation=Box(0, 1, (4, 4, 31), bool), action=super().spec.action)

    def observe(self, state: Any) -> jax.Array:
        return jax.nn.one_hot(super().observe(state), 31, dtype=bool)


class FloatSnake(Snake):
    """Snake with Jumanji's observation."""

    @property
    def spec(self) -> jaxenv.EnvSpec:
        return super().spec.replace(observation=Box(0, 1, (12, 12, 5)))

    def observe(self, state: Any) -> jax.Array:
        ranks, length = state.ranks, state.length
        order = jnp.maximum(length - ranks, 0).astype(jnp.float32) / length
        planes = ranks < length, ranks == 0, ranks == length - 1, ranks == state.fruit, order
        return jnp.stack(planes, axis=-1, dtype=jnp.float32).reshape(12, 12, 5)


def navix(name: str, n: int) -> Contender:
    """NAVIX's `step` resets a finished episode itself."""
    import navix

    env = navix.make(name, observation_fn=navix.observations.symbolic_first_person)

    def step(key: jax.Array, timestep: Any, action: Any) -> tuple[Any, Any]:
        timestep = jax.vmap(env.step)(timestep, action)
        return timestep, (timestep.observation, timestep.reward, timestep.step_type)

    return Contender(lambda key: jax.vmap(env.reset)(jax.random.split(key, n)), step)


def xland(name: str, n: int) -> Contender:
    import xminigrid
    from xminigrid.wrappers import GymAutoResetWrapper

    env, params = xminigrid.make(name)
    env = GymAutoResetWrapper(env)

    def reset(key: jax.Array) -> Any:
        return jax.vmap(env.reset, (None, 0))(params, jax.random.split(key, n))

    def step(key: jax.Array, timestep: Any, action: Any) -> tuple[Any, Any]:
        # It has no seventh action, so that one becomes a toggle.
        action = jnp.minimum(action, env.num_actions(params) - 1)
        timestep = jax.vmap(env.step, (None, 0, 0))(params, timestep, action)
        outputs = timestep.observation, timestep.reward, timestep.step_type, timestep.discount
        return timestep, outputs

    return Contender(reset, step)


def jumanji(name: str, field: str, n: int, **options: Any) -> Contender:
    """Its `VmapAutoResetWrapper` is another name for this pair of wrappers."""
    import jumanji
    from jumanji.wrappers import AutoResetWrapper, VmapWrapper

    env = VmapWrapper(AutoResetWrapper(jumanji.make(name, **options)))

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state, timestep = env.step(state, action)
        observation = getattr(timestep.observation, field)
        return state, (observation, timestep.reward, timestep.step_type, timestep.discount)

    return Contender(lambda key: env.reset(jax.random.split(key, n))[0], step)


def report() -> None:
    versus_heading(f"Grid worlds and games, {LANES:,} lanes")
    for env_id, (task, navix_id, xland_id) in MINIGRID.items():
        peers = {"NAVIX": navix(navix_id, LANES)}
        if xland_id:
            peers["XLand-MiniGrid"] = xland(xland_id, LANES)
        versus(env_id, task(), peers, LANES, STEPS)
    for name, env, peers in [
        ("Game2048-v0", Game2048(), {"Jumanji": jumanji("Game2048-v1", "board", LANES)}),
        ("Game2048-v0, one-hot", OneHot2048(), {"Pgx": pgx("2048", LANES)}),
        ("Snake-v0", Snake(), {"Jumanji": jumanji("Snake-v1", "grid", LANES)}),
        ("Snake-v0, float32", FloatSnake(), {"Jumanji": jumanji("Snake-v1", "grid", LANES)}),
    ]:
        versus(name, env, peers, LANES, STEPS)
