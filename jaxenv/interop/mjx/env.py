"""The base class that makes a task of an MJCF model, with MJX for its physics."""

from operator import attrgetter

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from jaxenv.core.params import static
from jaxenv.core.transforms import error_if
from jaxenv.core.tree import is_traced
from jaxenv.envs.mujoco import drawing, factors
from jaxenv.envs.mujoco.env import MujocoEnv, MujocoState
from jaxenv.interop.mjx import constants, features, stepping
from jaxenv.interop.mjx.models import SOLVERS, Source, load
from jaxenv.physics.model import Model


class MjxEnv(MujocoEnv):
    """A `MujocoEnv` on MJX. Its `readings` may name any field of MJX's data.

    `state.data` also holds the rest of MuJoCo's state, such as `act` and `mocap_pos`, and `adjust`
    is given an `mjx.Model`. MJX does not tell whether its solver converged.

    Attributes:
        solver: "newton" or "cg", in place of the model's own.
    """

    solver: str | None = static(None, choices=(None, *SOLVERS))
    solver_retries = property(lambda self: None)  # type: ignore[assignment]
    backend = property(lambda self: None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        is_muscle = np.any(self._muscles, axis=0)
        if not is_traced(self.gear_scale) and np.any(is_muscle & np.less(self.gear_scale, 0)):
            raise ValueError(f"{type(self).__name__}.gear_scale must be at least 0 for a muscle")

    @property
    def mj_model(self) -> mujoco.MjModel:
        return load(self._mjx_source).original

    @property
    def _mjx_source(self) -> Source:
        return Source(self._source, self.solver)

    @property
    def _model(self) -> Model:
        return load(self._mjx_source).outline

    @property
    def _kept(self) -> tuple[str, ...]:
        return *stepping.PERSISTING, *self.readings

    @property
    def _muscles(self) -> tuple[np.ndarray, np.ndarray]:
        return self._model.actuator_gaintype == "muscle", self._model.actuator_biastype == "muscle"

    def _check_readings(self) -> None:
        stepping.read(load(self._mjx_source).blank, self._kept)
        if missing := features.ignored(self.mj_model, self.readings):
            raise self._mjx_source.refusal(", ".join(missing))

    def _start_data(self, qpos: jax.Array, qvel: jax.Array) -> dict[str, jax.Array]:
        source, given = self._mjx_source, {"qpos": qpos, "qvel": qvel}
        fields = stepping.read(load(source).blank, stepping.PERSISTING)
        if self.readings:
            fields = stepping.settle(source, self.readings, self._mjx_model(), given) | fields
        return {name: jnp.asarray(each) for name, each in fields.items() if name not in given}

    def _advance(self, state: MujocoState, controls: jax.Array) -> MujocoState:
        fields = state.data | {"qpos": state.qpos, "qvel": state.qvel}
        given = {name: fields[name] for name in stepping.PERSISTING} | {"ctrl": controls}
        fields, blew_up = stepping.advance(
            self._mjx_source, self._kept, self.frame_skip, self._mjx_model(), given
        )
        qpos, qvel = fields.pop("qpos"), fields.pop("qvel")
        if self.checked:
            complaint = FloatingPointError(f"{type(self).__name__}'s motion blew up")
            qpos = error_if(qpos, blew_up, lambda _: complaint)
        return state.replace(qpos=qpos, qvel=qvel, data=state.data | fields)

    def _pose(self, state: MujocoState) -> drawing.Placed:
        pose = {name: state.data[name] for name in ("mocap_pos", "mocap_quat")}
        pose["qpos"] = state.qpos
        return stepping.settle(self._mjx_source, drawing.NEEDED, self._mjx_model(), pose)

    def _mjx_model(self) -> mjx.Model:
        model = factors.set_gravity(load(self._mjx_source).model, self.gravity)
        model = factors.scale(model, **self._list_factors(), muscles=self._muscles)
        adjusted = self.adjust(model)
        # A constant that `adjust` has set itself stays as it is.
        stale = {
            name: value
            for name, value in constants.derived(self._mjx_source, adjusted).items()
            if attrgetter(name)(adjusted) is attrgetter(name)(model)
        }
        return adjusted.tree_replace(stale)
