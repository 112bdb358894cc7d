"""Bring the tip of an arm into a target."""

import math

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import indicate
from jaxenv.envs.dm_control.task import DmcState, DmcTask, draw_between
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length
from jaxenv.ops import sin_cos


class DmcReacher(DmcTask):
    """Bring the finger of an arm with two joints into a target.

    - Observation: the joints' `position` and `velocity`, and the way `to_target` from the finger.
    - Reward: 1 while the finger touches the target, whose radius is `target_size`, and else 0.
    - Start: both angles are uniform, at rest. The target's bearing is uniform, and so is its
      distance, from 0.05 to 0.2.

    Its plane is horizontal, so `gravity` changes nothing.
    """

    readings = ("xpos",)

    target_size: float = leaf(0.05, at_least=0)
    xml_file: str | None = "dm_control:reacher"

    def initial(self, key: jax.Array) -> DmcState:
        joints_key, target_key = jax.random.split(key)
        bearing, distance = draw_between(target_key, [0, 0.05], [2 * math.pi, 0.2])
        target = distance * jnp.stack(sin_cos(bearing))
        return self.state_at(self._draw_joints(joints_key), target=target)

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        to_target = state.target - self._get(state, "xpos", "finger")[:2]
        return {"position": state.qpos, "to_target": to_target, "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        radii = self.target_size + self._get_size("geom", "finger")[0]
        return indicate(length(self.observe(state)["to_target"]) <= radii)

    def render(self, state: DmcState) -> jax.Array:
        canvas = drawing.with_target(drawing.view(0, 0, 0.27), state.target, self.target_size)
        return drawing.with_links(canvas, self._model, self._pose(state), up=1)
