"""MiniGrid, 2048 and Snake, against NAVIX, XLand-MiniGrid, Jumanji and Pgx.

In each row, jaxenv's observation has the shape and dtype of its baseline's, with two exceptions.
XLand-MiniGrid writes two numbers a cell to our three, and hides nothing behind walls. Snake has six
bools a cell to Jumanji's five floats, so a second row gives it Jumanji's observation. All get the
same uniform actions, masked or not, and none writes its mask. NAVIX needs Python 3.12.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp

import jaxenv
from benchmarks.harness.baselines import make_jumanji, make_pgx
from benchmarks.harness.speed import SpeedTable
from benchmarks.harness.tables import Report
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


def make_navix(name: str, n: int) -> Contender:
    """NAVIX's `step` resets a finished episode itself."""
    import navix

    env = navix.make(name, observation_fn=navix.observations.symbolic_first_person)

    def step(key: jax.Array, timestep: Any, action: Any) -> tuple[Any, Any]:
        timestep = jax.vmap(env.step)(timestep, action)
        return timestep, (timestep.observation, timestep.reward, timestep.step_type)

    return Contender(lambda key: jax.vmap(env.reset)(jax.random.split(key, n)), step)


def make_xland(name: str, n: int) -> Contender:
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


def report_speed(report: Report) -> None:
    table = SpeedTable(report, f"Grid worlds and games, {LANES:,} lanes", LANES, STEPS)
    for id, (task, navix_id, xland_id) in MINIGRID.items():
        baselines = {"NAVIX": make_navix(navix_id, LANES)} if sys.version_info >= (3, 12) else {}
        if xland_id:
            baselines["XLand-MiniGrid"] = make_xland(xland_id, LANES)
        if baselines:
            table.race_task(id, task(), baselines)
    for name, env, baselines in [
        ("Game2048-v0", Game2048(), {"Jumanji": make_jumanji("Game2048-v1", LANES, "board")}),
        ("Game2048-v0, one-hot", OneHot2048(), {"Pgx": make_pgx("2048", LANES)}),
        ("Snake-v0", Snake(), {"Jumanji": make_jumanji("Snake-v1", LANES, "grid")}),
        ("Snake-v0, float32", FloatSnake(), {"Jumanji": make_jumanji("Snake-v1", LANES, "grid")}),
    ]:
        table.race_task(name, env, baselines)
