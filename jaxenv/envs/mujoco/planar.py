"""What Gymnasium's planar tasks share: their state, their starts, and factors by link."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.struct import Record
from jaxenv.envs.mujoco import factors
from jaxenv.envs.mujoco.simulated import Simulated
from jaxenv.specs import Box, EnvSpec


class BodyState(Record):
    """The joints' positions and velocities, in MuJoCo's order. The future depends on no more.

    Attributes:
        report: The part of `info` that tells of the step that led here.
    """

    qpos: jax.Array
    qvel: jax.Array
    report: dict[str, jax.Array]


class Body(Simulated[Any]):
    """A task whose steps report the `_reported` numbers.

    Its `mass_scale` has a factor for each link: a body that has a joint, with those welded to it.
    """

    _reported: ClassVar[tuple[str, ...]]

    def info(self, state: BodyState) -> dict[str, Any]:
        return dict(state.report)

    def _spec(self, observed: int) -> EnvSpec:
        return EnvSpec(Box(-np.inf, np.inf, (observed,)), self.action_spec)

    def _start(
        self, key: jax.Array, scale: Any, normal_velocities: bool = False
    ) -> tuple[jax.Array, jax.Array, dict[str, jax.Array]]:
        """Return positions and velocities near the pose of rest, and a report of no step."""
        moved, moving = jax.random.uniform(key, (2, self._model.nq), minval=-1, maxval=1)
        moving = moving[: self._model.nv]
        if normal_velocities:
            moving = jax.random.normal(jax.random.fold_in(key, 1), moving.shape)
        scale = jnp.asarray(scale, moved.dtype)
        qpos = self._model.qpos0.astype(moved.dtype) + scale * moved
        return qpos, scale * moving, self._blank_report(moved.dtype)

    def _blank_report(self, dtype: Any) -> dict[str, jax.Array]:
        zeros = {name: jnp.zeros((), dtype) for name in self._reported}
        return zeros | {"converged": jnp.bool_(True)}

    def _count_parts(self) -> dict[str, tuple[str, int]]:
        counts, links = super()._count_parts(), ("links", int(self._model.body_links.max()))
        return counts | dict.fromkeys(counts.keys() & {"mass_scale", "friction_scale"}, links)

    def _scale(self, model: Any) -> Any:
        given, links = self._list_factors(), model.body_links
        given["mass_scale"] = jnp.pad(given["mass_scale"], (1, 0), constant_values=1)[links]
        if (grips := given.pop("friction_scale", None)) is not None:
            model = model.replace(geom_grip=jnp.pad(grips, (1, 0))[links[model.geom_bodyid]])
        return factors.scale(factors.set_gravity(model, self.gravity), **given)
