"""What every task on an MJCF model shares: the model, its parameters and its simulation."""

import os
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compiler.primitive import BACKENDS
from jaxenv.core.env import Env
from jaxenv.core.params import check_scale, leaf, static
from jaxenv.core.timestep import Inner
from jaxenv.core.transforms import error_if
from jaxenv.core.tree import is_traced
from jaxenv.envs.mujoco import drawing, factors
from jaxenv.physics import mjcf, simulation
from jaxenv.physics.model import Model
from jaxenv.specs import Box


class Simulated(Env[Inner]):
    """A task whose motion is MuJoCo's.

    Attributes:
        gravity: Its strength, in metres a second squared. By default it is the model's.
        mass_scale: A factor on masses and inertias: one for all, or one for each part. It acts as
            in MuJoCo after `mj_setConst`.
        damping_scale: Likewise on the damping of each degree of freedom.
        gear_scale: Likewise on the actuators' forces, and on their `forcerange`.
        frame_skip: The model's timesteps in one step.
        solver_retries: How often in a step, beyond twice a timestep, the solver may guess wrongly
            which contacts and limits push. Past that, `info["converged"]` is false.
        xml_file: The model's path, or the name of one of Gymnasium's. Each new env reads it.
        backend: "llvm", "jax" or "mosaic", in place of the device's default.
    """

    gravity: float | None = leaf(None, at_least=0)
    mass_scale: float | jax.Array = leaf(1.0, above=0)
    damping_scale: float | jax.Array = leaf(1.0, at_least=0)
    gear_scale: float | jax.Array = 1.0
    frame_skip: int = static(1, at_least=1, at_most=10_000)
    solver_retries: int = static(10, at_least=0, at_most=100_000)
    xml_file: str | None = static(None)
    backend: str | None = static(None, choices=(None, *BACKENDS))
    max_steps: int | None = static(1000)
    _keyword_only: ClassVar[tuple[str, ...]] = ("xml_file", "backend", "max_steps", "checked")

    def __post_init__(self) -> None:
        for name, (parts, count) in self._count_parts().items():
            check_scale(self, name, count, parts)

    @property
    def dt(self) -> float:
        """The seconds that a step lasts."""
        return self._model.opt.timestep * self.frame_skip

    @property
    def mj_model(self) -> Any:
        """MuJoCo's own model, for looking up names and sizes. Do not change it."""
        return mjcf.compile_mjcf(self._source)

    @property
    def action_spec(self) -> Any:
        """The range of the model's controls."""
        limited = self._model.actuator_ctrllimited[:, None]
        return Box(*np.where(limited, self._model.actuator_ctrlrange, [[-np.inf, np.inf]]).T)

    def adjust(self, model: Any) -> Any:
        """Return the model that a step uses. Override it to apply parameters of your own.

        The model has MuJoCo's fields, with the factors applied, and `replace`. The constants that
        MuJoCo derives from masses are brought up to date afterwards.
        """
        return model

    def _assign(self, values: dict[str, Any]) -> None:
        """A parameter that is the file's unless it is set follows a new file."""
        if isinstance(path := values.get("xml_file"), str | os.PathLike):
            values = values | {"xml_file": mjcf.read_file(os.fspath(path))}
        if vars(self) and values.keys() & {"xml_file", "xml"}:
            for name, own in self._read_defaults().items():
                value = getattr(self, name)
                if not is_traced(value) and np.float32(value) == np.float32(own):
                    values = {name: None} | values
        super()._assign(values)
        if unset := {k: x for k, x in self._read_defaults().items() if getattr(self, k) is None}:
            super()._assign(unset)

    def _read_defaults(self) -> dict[str, float]:
        return {"gravity": float(np.linalg.norm(self._model.opt.gravity))}

    @property
    def _source(self) -> mjcf.Source:
        return mjcf.Source(self.xml_file)

    @property
    def _model(self) -> Model:
        return mjcf.load(self._source)

    def _count_parts(self) -> dict[str, tuple[str, int]]:
        """Return what each factor may have one of, and how many there are."""
        return {
            name: (parts, self._model.fields[count])
            for name, (parts, count) in factors.PARTS.items()
            if hasattr(self, name)
        }

    def _list_factors(self) -> dict[str, Any]:
        """Return each factor, with a number for every part."""
        return {
            name: jnp.full(count, jnp.asarray(getattr(self, name), float))
            for name, (_, count) in self._count_parts().items()
        }

    def _scale(self, model: Any) -> Any:
        return factors.scale(factors.set_gravity(model, self.gravity), **self._list_factors())

    def _physics(self, timesteps: int) -> simulation.Physics:
        scaled, retries = self._scale(self._model), self.solver_retries + 2 * timesteps
        return simulation.Physics(self._model, scaled, self.adjust(scaled), retries, self.backend)

    def _read(self, qpos: jax.Array, qvel: jax.Array, *readings: str) -> dict[str, jax.Array]:
        return simulation.read(self._physics(self.frame_skip), qpos, qvel, readings)

    def _check_joints(self, qpos: Any, qvel: Any) -> tuple[jax.Array, jax.Array]:
        """Return a caller's positions and velocities as arrays, if they fit the model."""
        qpos, qvel = jnp.asarray(qpos, float), jnp.asarray(qvel, float)
        for name, value, size in ("qpos", qpos, self._model.nq), ("qvel", qvel, self._model.nv):
            if value.shape != (size,):
                raise ValueError(f"{name} must have shape {(size,)}, got {value.shape}")
        return qpos, qvel

    def _pose(self, state: Any) -> drawing.Placed:
        return self._read(state.qpos, state.qvel, *drawing.NEEDED)

    def _simulate(
        self, state: Any, controls: jax.Array, *readings: str, timesteps: int | None = None
    ) -> simulation.Outcome:
        timesteps = timesteps or self.frame_skip
        outcome = simulation.simulate(
            self._physics(timesteps), state.qpos, state.qvel, controls, timesteps, readings
        )
        if not self.checked:
            return outcome
        complaint = (
            f"{type(self).__name__}'s physics did not converge: raise solver_retries or, if the "
            "motion blew up, use milder parameters"
        )
        qpos = error_if(outcome.qpos, ~outcome.converged, lambda _: FloatingPointError(complaint))
        return outcome._replace(qpos=qpos)


def effort(action: jax.Array, like: jax.Array) -> jax.Array:
    """Return the sum of squares that Gymnasium charges for, of the action before it is clipped."""
    return jnp.sum(jnp.square(action.astype(like.dtype)))


def length(vector: jax.Array) -> jax.Array:
    """Return the length of a vector, with a slope of zero at the origin in place of NaN."""
    square = jnp.sum(vector * vector)
    return jnp.where(square == 0, 0, jnp.sqrt(jnp.where(square == 0, 1, square)))
