"""Get a humanoid up, and make it stand, walk or run."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import leaf
from jaxenv.envs.dm_control.rewards import bell, ramp, small_control
from jaxenv.envs.dm_control.task import DmcState, DmcTaskWithContacts, in_axes
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import length

_EXTREMITIES = "left_hand", "left_foot", "right_hand", "right_foot"


class DmcHumanoid(DmcTaskWithContacts):
    """Make a humanoid with 21 motors get up, and then stand still or move in any direction.

    - Observation: its `joint_angles`, `head_height` and `velocity`, and the `com_velocity` of its
      centre of mass. `torso_vertical` and `extremities` are the way up, and its hands and feet, as
      seen from its torso.
    - Reward: the product of factors for a head at `stand_height`, an upright torso, small controls,
      and a speed of `move_speed` or more. If that is 0, the last factor is for keeping still.
    - Start: it is in the air at rest, with each joint uniform within its limits, and is drawn again
      until nothing touches. As in the suite, its quaternion's four numbers are all positive.
    """

    readings = "xpos", "xmat", "subtree_linvel"

    move_speed: float = leaf(0.0, at_least=0)
    stand_height: float = leaf(1.4, above=0)
    xml_file: str | None = "dm_control:humanoid"
    frame_skip: int = 5
    solver_retries: int = 200

    def initial(self, key: jax.Array) -> DmcState:
        def draw(key: jax.Array) -> jax.Array:
            turn_key, joints_key = jax.random.split(key)
            turn = jax.random.uniform(turn_key, (4,))
            return self._draw_joints(joints_key).at[3:7].set(turn / length(turn))

        return self.state_at(self._draw_until_clear(key, draw))

    def observe(self, state: DmcState) -> dict[str, jax.Array]:
        torso, axes = self._get(state, "xpos", "torso"), self._get(state, "xmat", "torso")
        limbs = [in_axes(self._get(state, "xpos", name) - torso, axes) for name in _EXTREMITIES]
        return {
            "joint_angles": state.qpos[7:],
            "head_height": self._get(state, "xpos", "head")[2],
            "extremities": jnp.concatenate(limbs),
            "torso_vertical": axes[2],
            "com_velocity": self._get(state, "subtree_linvel", "torso"),
            "velocity": state.qvel,
        }

    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        seen = self.observe(state)
        standing = bell(self.stand_height - seen["head_height"], margin=self.stand_height / 4)
        upright, velocity = ramp(1 + seen["torso_vertical"][2], 1.9), seen["com_velocity"][:2]
        moving = (1 + 5 * ramp(length(velocity), self.move_speed)) / 6
        pace = jnp.where(self.move_speed > 0, moving, bell(abs(velocity), margin=2).mean())
        return standing * upright * small_control(action) * pace

    def render(self, state: DmcState) -> jax.Array:
        at_rest = state.replace(qpos=jnp.asarray(self._model.qpos0, state.qpos.dtype))
        return drawing.in_space(self._model, self._pose(state), self._pose(at_rest))
