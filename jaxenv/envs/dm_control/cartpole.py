"""Balance a pole on a cart, or swing it up first."""

import math

import jax
import jax.numpy as jnp

from jaxenv.core.params import static
from jaxenv.envs.dm_control.rewards import bell, indicate, small_control
from jaxenv.envs.dm_control.task import DmcState, DmcTask, draw_between
from jaxenv.envs.mujoco import drawing
from jaxenv.render import colours


class DmcCartpole(DmcTask):
    """Push a cart along a rail, to hold its pole upright.

    - Observation: `position`, which is the cart's and then the pole's cosine and sine, and the
      `velocity` of both.
    - Reward: how upright the pole is, times factors for a centred cart, a slow pole and a small
      control. If `sparse`, it is 1 with the cart within 0.25 and the cosine at least 0.995.
    - Start: near the middle and almost at rest. The pole hangs if `swing_up`, and else it stands.
    """

    readings = ("xmat",)

    swing_up: bool = static(False)
    sparse: bool = static(False)
    xml_file: str | None = "dm_control:cartpole"

    def initial(self, key: jax.Array) -> DmcState:
        noise_key, pose_key = jax.random.split(key)
        moved, qvel = 0.01 * jax.random.normal(noise_key, (2, 2))
        if self.swing_up:
            return self.state_at(jnp.array([0, math.pi]) + moved, qvel)
        return self.state_at(draw_between(pose_key, [-0.1, -0.034], [0.1, 0.034]), qvel)

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        sine, _, cosine = self._get(state, "xmat", "pole_1")[:, 2]
        return {"position": jnp.stack([state.qpos[0], cosine, sine]), "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        place, cosine, _ = self.observe(state)["position"]
        if self.sparse:
            return indicate((abs(place) <= 0.25) & (cosine >= 0.995))
        centred, slow = bell(abs(place), margin=2), bell(abs(state.qvel[1]), margin=5)
        return (1 + cosine) * (1 + centred) * (1 + slow) / 8 * small_control(action)

    def render(self, state: DmcState) -> jax.Array:
        canvas = drawing.view(0, 1, 2.2).line((-2, 1), (2, 1), 0.05, colours.GREY)
        return drawing.with_links(canvas, self._model, self._pose(state), up=2)
