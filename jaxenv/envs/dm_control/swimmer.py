"""Swim a chain of links to a target."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import long_tail
from jaxenv.envs.dm_control.task import DmcState, DmcTask, in_axes
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length
from jaxenv.render import colours

_REACH = 0.9


class DmcSwimmer(DmcTask):
    """Swim a chain of 6 or 15 links through a fluid, to bring its nose to a target.

    - Observation: the angles of its `joints`, the way `to_target` as seen from its head, and
      `body_velocities`, each link's velocity in its own axes and its spin.
    - Reward: 1 with the nose within `target_size`. Further off, it falls with the distance squared.
    - Start: it is turned any way, at rest, with each joint uniform within its limits. The target is
      uniform within 2 metres along x and y or, one time in five, within 0.3.

    Its plane is horizontal, so `gravity` changes nothing.
    """

    readings = ("sensordata",)

    target_size: float = leaf(0.1, above=0)
    xml_file: str | None = "dm_control:swimmer6"
    frame_skip: int = 15

    def initial(self, key: jax.Array) -> DmcState:
        joints_key, target_key = jax.random.split(key)
        chance, place = jnp.split(jax.random.uniform(target_key, (3,)), [1])
        target = jnp.where(chance < 0.2, 0.3, 2) * (2 * place - 1)
        return self.state_at(self._draw_joints(joints_key), target=target)

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        frames, links = jnp.split(state.data["sensordata"], [12])
        nose, _, right, ahead = frames.reshape(4, 3)[:, :2]
        x, y, *_, spin = links.reshape(-1, 6).T
        return {
            "joints": state.qpos[3:],
            "to_target": in_axes(state.target - nose, jnp.stack([right, ahead], axis=1)),
            "body_velocities": jnp.stack([x, y, spin], axis=1).ravel(),
        }

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        distance = length(self.observe(state)["to_target"])
        return long_tail(distance - self.target_size, margin=5 * self.target_size)

    def render(self, state: DmcState) -> jax.Array:
        placed = self._pose(state)
        centre = placed["subtree_com"][0, :2]
        canvas = drawing.view(centre[0], centre[1], _REACH)
        canvas = canvas.fill((canvas.x % 1 < 0.5) ^ (canvas.y % 1 < 0.5), colours.SKY)
        # A target that is out of sight shows at the picture's edge.
        place = jnp.clip(state.target, centre - _REACH, centre + _REACH)
        canvas = drawing.with_target(canvas, place, self.target_size)
        return drawing.with_links(canvas, self._model, placed, up=1)
