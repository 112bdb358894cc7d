"""Bring the tip of an arm to a target."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.planar import Body, BodyState
from jaxenv.envs.mujoco.simulated import effort, length
from jaxenv.ops import sin_cos
from jaxenv.specs import EnvSpec


class ReacherState(BodyState):
    """A `BodyState`, and how far from `qpos` the pose lies in which MuJoCo reads the fingertip."""

    lag: jax.Array


class Reacher(Body):
    """Bring the fingertip of an arm with two joints to a target, as in Gymnasium.

    - Observation: the cosines and then the sines of the two joints, the target's x and y, the
      joints' velocities, and the fingertip's x and y less the target's.
    - Action: the torques on the two joints, from -1 to 1. More is clipped, but costs in full.
    - Reward: minus the distance from fingertip to target, less the action's square.
    - Start: each angle is uniform within 0.1 of zero and each velocity within 0.005. The target is
      uniform in a disc of radius 0.2.
    - End: only the time limit.

    Its plane is horizontal, so `gravity` changes nothing.
    """

    _reported: ClassVar[tuple[str, ...]] = "reward_dist", "reward_ctrl"

    xml_file: str | None = "gymnasium:reacher.xml"
    frame_skip: int = 2
    reward_dist_weight: float = 1.0
    reward_control_weight: float = 1.0
    max_steps: int | None = 50

    @property
    def spec(self) -> EnvSpec:
        return self._spec(self._model.nq + 6)

    def initial(self, key: jax.Array) -> ReacherState:
        joints = self._model.nq - 2
        draws = jax.random.uniform(key, (2 * joints + 2,), minval=-1, maxval=1)
        angles, speeds, (area, bearing) = jnp.split(draws, [joints, 2 * joints])
        sin, cos = sin_cos(math.pi * bearing)
        target = 0.2 * jnp.sqrt(abs(area)) * jnp.stack([cos, sin])
        qpos = jnp.concatenate([self._model.qpos0[:-2].astype(draws.dtype) + 0.1 * angles, target])
        qvel = jnp.pad(0.005 * speeds, (0, 2))
        return ReacherState(qpos, qvel, self._blank_report(qpos.dtype), jnp.zeros_like(qpos))

    def transition(
        self, key: jax.Array, state: ReacherState, action: jax.Array
    ) -> tuple[ReacherState, jax.Array, bool]:
        outcome = self._simulate(state, action, "xpos", "last_qpos")
        miss = self._miss(outcome.readings)
        report = {
            "reward_dist": -self.reward_dist_weight * length(miss),
            "reward_ctrl": -self.reward_control_weight * effort(action, miss),
            "converged": outcome.converged,
        }
        lag = outcome.readings["last_qpos"] - outcome.qpos
        state = ReacherState(outcome.qpos, outcome.qvel, report, lag)
        return state, report["reward_dist"] + report["reward_ctrl"], False

    def observe(self, state: ReacherState) -> jax.Array:
        sin, cos = sin_cos(state.qpos[:2])
        miss = self._miss(self._read(state.qpos + state.lag, state.qvel, "xpos"))
        return jnp.concatenate([cos, sin, state.qpos[2:], state.qvel[:2], miss[:2]])

    def render(self, state: ReacherState) -> jax.Array:
        return drawing.on_a_table(self._model, self._pose(state))

    def _miss(self, readings: dict[str, jax.Array]) -> jax.Array:
        fingertip, target = (self._model.find("body", name) for name in ("fingertip", "target"))
        return readings["xpos"][fingertip] - readings["xpos"][target]
