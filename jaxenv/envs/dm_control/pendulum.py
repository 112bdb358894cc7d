"""Swing up a pendulum whose motor is too weak to lift it."""

import math

import jax

from jaxenv.envs.dm_control.rewards import indicate
from jaxenv.envs.dm_control.task import DmcState, DmcTask
from jaxenv.envs.mujoco import drawing

_UPRIGHT = math.cos(math.radians(8))


class DmcPendulum(DmcTask):
    """Swing a pendulum up and hold it there, with a motor that is too weak to lift it.

    - Observation: `orientation`, the cosine and sine of its angle from upright, and its `velocity`.
    - Reward: 1 within 8 degrees of upright, and else 0.
    - Start: its angle is uniform, at rest.
    """

    readings = ("xmat",)

    xml_file: str | None = "dm_control:pendulum"

    def initial(self, key: jax.Array) -> DmcState:
        return self.state_at(self._draw_joints(key))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        return {"orientation": self._get(state, "xmat", "pole")[::-2, 2], "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        return indicate(self._get(state, "xmat", "pole")[2, 2] >= _UPRIGHT)

    def render(self, state: DmcState) -> jax.Array:
        return drawing.with_links(drawing.view(0, 0.6, 0.6), self._model, self._pose(state), up=2)
