"""Run on two legs in a vertical plane, with a long back."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import ramp
from jaxenv.envs.dm_control.task import DmcState, DmcTaskWithContacts
from jaxenv.envs.mujoco import drawing

_TIMESTEPS_TO_SETTLE = 200


class DmcCheetah(DmcTaskWithContacts):
    """Make a planar cheetah run.

    - Observation: the joints' `position`, without the distance run, and their `velocity`.
    - Reward: the forward speed of its centre of mass, as a share of `move_speed`, from 0 to 1.
    - Start: the legs' joints are uniform within their limits. It then falls and settles for two
      seconds, which are not part of the episode.
    """

    readings = ("sensordata",)

    move_speed: float = leaf(10.0, above=0)
    xml_file: str | None = "dm_control:cheetah"
    solver_retries: int = 20

    def initial(self, key: jax.Array) -> DmcState:
        model = self._model
        rest = DmcState(jnp.asarray(model.qpos0, float), jnp.zeros(model.nv), {})
        qpos = jnp.where(model.jnt_limited, self._draw_joints(key), rest.qpos)
        # The suite's first timestep still has the forces that it found for the pose of rest.
        first = self._simulate(rest, limp := jnp.zeros(model.nu), timesteps=1)
        falling = DmcState(qpos + first.travel, first.qvel, {})
        return self._arrive(self._simulate(falling, limp, timesteps=_TIMESTEPS_TO_SETTLE - 1))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        return {"position": state.qpos[1:], "velocity": state.qvel}

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        return ramp(state.data["sensordata"][0], self.move_speed)

    def render(self, state: DmcState) -> jax.Array:
        return drawing.on_the_floor(self._model, self._pose(state))
