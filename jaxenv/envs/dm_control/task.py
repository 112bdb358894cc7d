"""What the tasks of the DeepMind Control Suite (Tassa et al., 2018) share."""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core.params import leaf
from jaxenv.core.struct import Record
from jaxenv.core.transforms import largest_under_vmap, mark_varying
from jaxenv.envs.mujoco.simulated import Simulated
from jaxenv.specs import Box, EnvSpec

# Only a model of a user's can need so many. The suite's own loop would then never end.
_MOST_DRAWS = 1000


class DmcState(Record):
    """What persists between steps.

    Attributes:
        qpos: MuJoCo's positions.
        qvel: Its velocities.
        data: By name, the task's readings of MuJoCo's data, and whether the last step `converged`.
        target: Its place, in a task that draws one.
    """

    qpos: jax.Array
    qvel: jax.Array
    data: dict[str, jax.Array]
    target: Any = None


class DmcTask(Simulated[DmcState]):
    """A task that only its time limit ends. A subclass writes `initial`, `observe` and `reward`.

    As in the suite, the `readings` are those of the pose in which a step ends.
    """

    readings: ClassVar[tuple[str, ...]] = ()

    _keyword_only = (
        *("gravity", "mass_scale", "damping_scale", "gear_scale", "frame_skip", "solver_retries"),
        *Simulated._keyword_only,
    )

    @abc.abstractmethod
    def reward(self, state: DmcState, action: jax.Array) -> jax.Array:
        """Return that of a step which ends in this state. It is from 0 to 1."""

    @property
    def spec(self) -> EnvSpec:
        shapes = jax.eval_shape(_observe_a_start, self)  # JAX remembers this.
        observation = {name: Box(-np.inf, np.inf, each.shape) for name, each in shapes.items()}
        return EnvSpec(observation, self.action_spec)

    def state_at(self, qpos: Any, qvel: Any = None, target: Any = None) -> DmcState:
        """Return a start with these positions, at rest unless `qvel` is given."""
        qpos, qvel = self._check_joints(qpos, jnp.zeros(self._model.nv) if qvel is None else qvel)
        data = self._read(qpos, qvel, *self.readings) | {"converged": jnp.bool_(True)}
        return DmcState(qpos, qvel, data, None if target is None else jnp.asarray(target, float))

    def transition(
        self, key: jax.Array, state: DmcState, action: jax.Array
    ) -> tuple[DmcState, jax.Array, bool]:
        action = action.astype(state.qpos.dtype)
        after = self._advance(state, action)
        return after, self.reward(after, action), False

    def info(self, state: DmcState) -> dict[str, Any]:
        return {"converged": state.data["converged"]}

    def _advance(self, state: DmcState, controls: jax.Array) -> DmcState:
        return self._arrive(self._simulate(state, controls), state.target)

    def _arrive(self, outcome: Any, target: jax.Array | None = None) -> DmcState:
        data = self._read(outcome.qpos, outcome.qvel, *self.readings)
        return DmcState(outcome.qpos, outcome.qvel, data | {"converged": outcome.converged}, target)

    def _get(self, state: DmcState, reading: str, name: str) -> jax.Array:
        """Return a reading of the body, the geom or the site that has this name."""
        kind = reading.partition("_")[0] if reading.startswith(("geom_", "site_")) else "body"
        return state.data[reading][self._model.find(kind, name)]

    def _get_size(self, kind: str, name: str) -> list[float]:
        return self._model.fields[f"{kind}_size"][self._model.find(kind, name)].tolist()

    def _draw_joints(self, key: jax.Array) -> jax.Array:
        """Return a `qpos` in which each joint that has limits, and each hinge, is anywhere."""
        model = self._model
        low, high = model.qpos0.copy(), model.qpos0.copy()
        for joint, at in enumerate(model.jnt_qposadr):
            if model.jnt_limited[joint]:
                low[at], high[at] = model.jnt_range[joint]
            elif model.jnt_type[joint] == "hinge":
                low[at], high[at] = -math.pi, math.pi
        return draw_between(key, low, high)


class DmcTaskWithContacts(DmcTask):
    """A task whose geoms collide.

    Attributes:
        friction_scale: A factor on friction: one for all, or one for each geom.
    """

    friction_scale: float | jax.Array = leaf(1.0, above=0)
    _keyword_only = ("friction_scale", *DmcTask._keyword_only)

    def _draw_until_clear(self, key: jax.Array, draw: Callable[[jax.Array], Any]) -> jax.Array:
        """Return the first `qpos` that is drawn in which nothing touches."""
        task, qvel = lax.stop_gradient(self), jnp.zeros(self._model.nv)

        def draw_again(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            _, count, qpos, touches = carry
            qpos = jnp.where(touches, draw(jax.random.fold_in(key, count)), qpos)
            touches = task._read(qpos, qvel, "ncon")["ncon"] > 0
            return largest_under_vmap(touches) & (count < _MOST_DRAWS), count + 1, qpos, touches

        start = jnp.bool_(True), jnp.int32(0), jnp.zeros(self._model.nq), jnp.bool_(True)
        return lax.while_loop(lambda carry: carry[0], draw_again, mark_varying(start, key))[2]


def draw_between(key: jax.Array, low: Any, high: Any) -> jax.Array:
    """Return an array that is uniform between two lists of bounds."""
    low, high = jnp.asarray(low, float), jnp.asarray(high, float)
    return jax.random.uniform(key, low.shape, minval=low, maxval=high)


def in_axes(vector: jax.Array, axes: jax.Array) -> jax.Array:
    """Return `vector @ axes`, which an accelerator would round to a few digits."""
    return jnp.sum(vector[:, None] * axes, axis=0)


def _observe_a_start(task: DmcTask) -> dict[str, jax.Array]:
    return task.observe(task.initial(jax.random.key(0)))
