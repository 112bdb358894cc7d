"""Get up on two legs in a vertical plane, and walk or run."""

import jax

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import bell, ramp
from jaxenv.envs.dm_control.task import DmcState, DmcTaskWithContacts
from jaxenv.envs.mujoco import drawing


class DmcWalker(DmcTaskWithContacts):
    """Make a planar walker get up, and then stand, walk or run.

    - Observation: `orientations`, the cosine and sine of each link's angle, the torso's `height`,
      and the joints' `velocity`.
    - Reward: three quarters for a torso at `stand_height` and one for an upright torso, times a
      factor that rises from a sixth to 1 as the forward speed reaches `move_speed`.
    - Start: it is turned any way in the air, at rest, with each joint uniform within its limits.
    """

    readings = "xpos", "xmat", "sensordata"

    move_speed: float = leaf(0.0, at_least=0)
    stand_height: float = leaf(1.2, above=0)
    xml_file: str | None = "dm_control:walker"
    frame_skip: int = 10
    solver_retries: int = 24

    def initial(self, key: jax.Array) -> DmcState:
        return self.state_at(self._draw_joints(key))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        return {
            "orientations": state.data["xmat"][1:, 0, ::2].ravel(),
            "height": self._get(state, "xpos", "torso")[2],
            "velocity": state.qvel,
        }

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        height = self._get(state, "xpos", "torso")[2]
        standing = bell(self.stand_height - height, margin=self.stand_height / 2)
        upright = (1 + self._get(state, "xmat", "torso")[2, 2]) / 2
        moving = ramp(state.data["sensordata"][0], self.move_speed)
        return (3 * standing + upright) / 4 * (1 + 5 * moving) / 6

    def render(self, state: DmcState) -> jax.Array:
        return drawing.on_the_floor(self._model, self._pose(state))
