"""Get up on one leg in a vertical plane, and hop."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import indicate, ramp, small_control
from jaxenv.envs.dm_control.task import DmcState, DmcTaskWithContacts
from jaxenv.envs.mujoco import drawing

_TOUCH_SENSORS = slice(3, 5)


class DmcHopper(DmcTaskWithContacts):
    """Make a planar hopper get up, and then stand or hop.

    - Observation: the joints' `position`, without the distance gone, their `velocity`, and `touch`,
      the logarithm of one plus the force on its toe and on its heel.
    - Reward: 0 unless its torso is `stand_height` above its foot. Then it is the forward speed as a
      share of `move_speed` or, if that is 0, a factor for small controls.
    - Start: it is turned any way in the air, at rest, with each joint uniform within its limits.
    """

    readings = "xipos", "subtree_linvel"

    move_speed: float = leaf(0.0, at_least=0)
    stand_height: float = leaf(0.6, at_least=0)
    xml_file: str | None = "dm_control:hopper"
    frame_skip: int = 4
    solver_retries: int = 20

    def initial(self, key: jax.Array) -> DmcState:
        return self.state_at(self._draw_joints(key))

    def state_at(self, qpos: Any, qvel: Any = None, target: Any = None) -> DmcState:
        state = super().state_at(qpos, qvel, target)
        return _with_touch(state, self._read(state.qpos, state.qvel, "sensordata"))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        touch = jnp.log1p(state.data["touch"])
        return {"position": state.qpos[1:], "velocity": state.qvel, "touch": touch}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        torso, foot = (self._get(state, "xipos", name)[2] for name in ("torso", "foot"))
        hopping = ramp(self._get(state, "subtree_linvel", "torso")[0], self.move_speed)
        standing = indicate(torso - foot >= self.stand_height)
        return standing * jnp.where(self.move_speed > 0, hopping, small_control(action))

    def render(self, state: DmcState) -> jax.Array:
        return drawing.on_the_floor(self._model, self._pose(state))

    def _advance(self, state: DmcState, controls: jax.Array) -> DmcState:
        """Forces are not found again when a step ends, so `touch` is that of its last timestep."""
        outcome = self._simulate(state, controls, "sensordata")
        return _with_touch(self._arrive(outcome), outcome.readings)


def _with_touch(state: DmcState, readings: dict[str, jax.Array]) -> DmcState:
    return state.replace(data=state.data | {"touch": readings["sensordata"][_TOUCH_SENSORS]})
