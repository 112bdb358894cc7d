"""Push a point across a table to its middle."""

import jax

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import bell, small_control
from jaxenv.envs.dm_control.task import DmcState, DmcTask
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length
from jaxenv.render import colours


class DmcPointMass(DmcTask):
    """Push a point along x and y, to the target in the middle of a table.

    - Observation: its `position` and its `velocity`.
    - Reward: 1 within `target_size`, and a narrow Gaussian outside, times a factor for small
      controls.
    - Start: it is anywhere on the table, at rest.

    Its plane is horizontal, so `gravity` changes nothing.
    """

    target_size: float = leaf(0.015, above=0)
    xml_file: str | None = "dm_control:point_mass"

    def initial(self, key: jax.Array) -> DmcState:
        return self.state_at(self._draw_joints(key))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        return {"position": state.qpos, "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        near = bell(length(state.qpos) - self.target_size, margin=self.target_size)
        return near * small_control(action)

    def render(self, state: DmcState) -> jax.Array:
        canvas = drawing.view(0, 0, 0.32).rectangle((0, 0), (0.6, 0.6), colours.LIGHT)
        canvas = drawing.with_target(canvas, (0, 0), self.target_size)
        return drawing.with_links(canvas, self._model, self._pose(state), 1, [colours.BLUE])
