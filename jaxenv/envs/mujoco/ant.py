"""Walk forward on four legs."""

from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxenv.core.params import cast_bounds, check_range, static
from jaxenv.envs.mujoco.env import MujocoState
from jaxenv.envs.mujoco.roaming import Roamer


class Ant(Roamer):
    """Walk along x on four legs, as in Gymnasium (Schulman et al., 2016).

    - Observation: `qpos` without x and y, `qvel`, and each body's contact forces, clipped to 1.
    - Action: the torques on eight joints, from -1 to 1. More is clipped, but costs in full.
    - Reward: the torso's speed, plus 1 if healthy, less 0.5 times the action's square and 0.0005
      times that of the clipped contact forces.
    - Start: each position is uniform within 0.1 of rest, and each velocity normal, of scale 0.1.
    - End: the torso's height leaves the range from 0.2 to 1, or the state is not finite.
    """

    readings: ClassVar[tuple[str, ...]] = "xpos", "cfrc_ext"

    xml_file: str | None = "gymnasium:ant.xml"
    reset_noise_scale: float = 0.1
    main_body: int | str = static(1)
    contact_force_range: tuple[float, float] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "contact_force_range")
        self._model.find("body", self.main_body)

    def draw_start(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        model, (place_key, speed_key) = self._model, jax.random.split(key)
        moved = jax.random.uniform(place_key, (model.nq,), minval=-1, maxval=1)
        qvel = self.reset_noise_scale * jax.random.normal(speed_key, (model.nv,))
        return model.qpos0.astype(moved.dtype) + self.reset_noise_scale * moved, qvel

    def observe(self, state: MujocoState) -> jax.Array:
        parts = [state.qpos[2 * self.exclude_current_positions_from_observation :], state.qvel]
        if self.include_cfrc_ext_in_observation:
            parts.append(self._clipped(state.data["cfrc_ext"])[1:].ravel())
        return jnp.concatenate(parts)

    def _place(self, state: MujocoState) -> jax.Array:
        return state.data["xpos"][self._model.find("body", self.main_body)]

    def _is_healthy(self, state: MujocoState) -> jax.Array:
        (low, high), height = cast_bounds(self.healthy_z_range, state.qpos), state.qpos[2]
        is_finite = jnp.isfinite(jnp.concatenate([state.qpos, state.qvel])).all()
        return is_finite & (low <= height) & (height <= high)

    def _contact_cost(self, forces: jax.Array) -> jax.Array:
        return self.contact_cost_weight * jnp.sum(self._clipped(forces) ** 2)

    def _clipped(self, forces: jax.Array) -> jax.Array:
        return jnp.clip(forces, *cast_bounds(self.contact_force_range, forces))
