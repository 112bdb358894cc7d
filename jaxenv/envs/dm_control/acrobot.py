"""Swing up two links, with a motor only at the elbow."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import static
from jaxenv.envs.dm_control.rewards import bell, indicate
from jaxenv.envs.dm_control.task import DmcState, DmcTask
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length


class DmcAcrobot(DmcTask):
    """Swing the tip of two links up to a target, with a motor only at the elbow.

    - Observation: `orientations`, the sines and then the cosines of the links' angles from upright,
      and the joints' `velocity`.
    - Reward: 1 with the tip in the target. Outside it is a Gaussian of the distance, or 0 if
      `sparse`.
    - Start: both angles are uniform, at rest.
    """

    readings = "xmat", "site_xpos"

    sparse: bool = static(False)
    xml_file: str | None = "dm_control:acrobot"

    def initial(self, key: jax.Array) -> DmcState:
        return self.state_at(self._draw_joints(key))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        arms = jnp.stack([self._get(state, "xmat", f"{each}_arm") for each in ("upper", "lower")])
        return {"orientations": arms[:, ::2, 2].T.ravel(), "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        target, tip = (self._get(state, "site_xpos", name) for name in ("target", "tip"))
        miss = length(target - tip) - self._get_size("site", "target")[0]
        return indicate(miss <= 0) if self.sparse else bell(miss, margin=1)

    def render(self, state: DmcState) -> jax.Array:
        x, _, z = self._get(state, "site_xpos", "target")
        canvas = drawing.with_target(drawing.view(0, 2.05, 2.2), (x, z), 0.2)
        return drawing.with_links(canvas, self._model, self._pose(state), up=2)
