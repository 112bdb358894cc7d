"""`MujocoEnv`: the base class that makes a task of an MJCF model."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import specs
from jaxenv.core.errors import describe_unknown
from jaxenv.core.params import leaf, static
from jaxenv.core.struct import Record
from jaxenv.core.types import PyTree
from jaxenv.envs.mujoco import drawing
from jaxenv.envs.mujoco.simulated import Simulated
from jaxenv.physics import features, mjcf, readings
from jaxenv.specs import Box, EnvSpec


class MujocoState(Record):
    """What persists between steps.

    Attributes:
        qpos: MuJoCo's positions.
        qvel: Its velocities.
        data: By name, the env's `readings`, the `time`, and whether the last step `converged`.
        terms: The named terms of the last reward, which are zero at a start.
        task: Any pytree of the task's own, such as a command or the last action.
    """

    qpos: jax.Array
    qvel: jax.Array
    data: dict[str, jax.Array]
    terms: dict[str, jax.Array]
    task: PyTree = None


class MujocoEnv(Simulated[MujocoState]):
    """A task on an MJCF model. A subclass writes `observe` and `reward`, and may write more hooks.

    The action is the model's controls. Beside `qpos` and `qvel`, a state holds only those fields
    of MuJoCo's data that the class attribute `readings` names, such as `("xpos", "sensordata")`.
    The spec follows from `observe`, and from `global_state` if that is written.

    Attributes:
        xml: The model's text, if there is no `xml_file`.
        reset_noise_scale: How far each position and velocity starts from rest, at most.
        friction_scale: A factor on friction: one for all, or one for each geom. A contact that is
            listed as a pair takes the larger of its geoms' factors.
    """

    readings: ClassVar[tuple[str, ...]] = ()

    xml: str | None = static(None)
    solver_retries: int = 200
    reset_noise_scale: float = leaf(0.01, at_least=0)
    friction_scale: float | jax.Array = leaf(1.0, above=0)
    _keyword_only = (
        *("gravity", "mass_scale", "friction_scale", "damping_scale", "gear_scale", "frame_skip"),
        *("solver_retries", "backend", "reset_noise_scale", "max_steps", "checked"),
    )

    @abc.abstractmethod
    def reward(self, before: MujocoState, action: Any, after: MujocoState) -> Any:
        """Return a step's reward, or a dict of terms that add up to it and appear in `info`."""

    def terminated(self, state: MujocoState) -> Any:
        """Return whether the task has ended."""
        return False

    def control(self, state: MujocoState, action: Any) -> jax.Array:
        """Return the model's controls for an action. Override `action_spec` along with this."""
        return action

    def update_task(
        self, key: jax.Array, before: MujocoState, action: Any, after: MujocoState
    ) -> PyTree:
        """Return the next `state.task`. It is called after `reward`, which sees the old one."""
        return before.task

    def state_at(self, qpos: Any, qvel: Any, task: PyTree = None) -> MujocoState:
        """Return a start with these positions and velocities, and the readings that follow."""
        qpos, qvel = self._check_joints(qpos, qvel)
        state = MujocoState(
            qpos, qvel, self._start_data(qpos, qvel), {}, jax.tree.map(jnp.asarray, task)
        )
        action = self._cast_action(specs.struct(self.action_spec), jnp.zeros_like)
        reward = jax.eval_shape(lambda: self.reward(state, action, state))
        names = reward if isinstance(reward, dict) else ()
        return state.replace(terms={name: jnp.zeros((), qpos.dtype) for name in names})

    @property
    def spec(self) -> EnvSpec:
        shapes = jax.eval_shape(_view_a_start, self)  # JAX remembers this.
        observation, global_state = jax.tree.map(lambda x: Box(-np.inf, np.inf, x.shape), shapes)
        return EnvSpec(observation, self.action_spec, global_state=global_state)

    def initial(self, key: jax.Array) -> MujocoState:
        return self.state_at(*self.draw_start(key))

    def draw_start(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return a `qpos` and a `qvel` that are uniform within `reset_noise_scale` of rest."""
        model = self._model
        noise = jax.random.uniform(key, (model.nq + model.nv,), minval=-1, maxval=1)
        moved, qvel = jnp.split(self.reset_noise_scale * noise, [model.nq])
        return model.qpos0.astype(moved.dtype) + moved, qvel

    def transition(
        self, key: jax.Array, state: MujocoState, action: Any
    ) -> tuple[MujocoState, Any, Any]:
        action = self._cast_action(action, jnp.asarray)
        controls = jnp.asarray(self.control(state, action), state.qpos.dtype)
        if controls.shape != (self._model.nu,):
            raise ValueError(
                f"{type(self).__name__}.control must return the model's {self._model.nu} controls, "
                f"got shape {controls.shape}"
            )
        after = self._advance(state, controls)
        reward = self.reward(state, action, after)
        if isinstance(reward, dict):
            terms = {name: jnp.asarray(term, controls.dtype) for name, term in reward.items()}
            after, reward = after.replace(terms=terms), sum(terms.values())
        after = after.replace(task=self.update_task(key, state, action, after))
        return after, reward, self.terminated(after)

    def info(self, state: MujocoState) -> dict[str, Any]:
        return state.terms | {name: x for name, x in state.data.items() if name == "converged"}

    def render(self, state: MujocoState) -> jax.Array:
        at_rest = state.replace(qpos=jnp.asarray(self._model.qpos0, float))
        return drawing.in_space(self._model, self._pose(state), self._pose(at_rest))

    def __post_init__(self) -> None:
        if (self.xml_file is None) == (self.xml is None):
            raise ValueError(f"{type(self).__name__} needs either `xml_file` or `xml`")
        self._check_readings()
        super().__post_init__()

    @property
    def _source(self) -> mjcf.Source:
        return mjcf.Source(self.xml_file, self.xml)

    def _check_readings(self) -> None:
        for name in set(self.readings) - set(readings.NAMES):
            raise ValueError(describe_unknown("reading", name, readings.NAMES))
        original = self.mj_model if "sensordata" in self.readings else None
        missing = features.find_missing_readings(original, self._model, self.readings)
        features.refuse(self._source.name, missing)

    def _cast_action(self, action: Any, make: Any) -> Any:
        def cast(part: Any) -> jax.Array:
            return make(part, float if jnp.issubdtype(part.dtype, jnp.floating) else part.dtype)

        return jax.tree.map(cast, action)

    def _start_data(self, qpos: jax.Array, qvel: jax.Array) -> dict[str, jax.Array]:
        found = self._read(qpos, qvel, *self.readings)
        return found | {"time": jnp.zeros((), qpos.dtype), "converged": jnp.bool_(True)}

    def _advance(self, state: MujocoState, controls: jax.Array) -> MujocoState:
        outcome = self._simulate(state, controls, *self.readings)
        time = jnp.where(outcome.was_reset, 0, state.data["time"])
        time += outcome.timesteps * self._model.opt.timestep
        data = state.data | outcome.readings | {"time": time, "converged": outcome.converged}
        return state.replace(qpos=outcome.qpos, qvel=outcome.qvel, data=data)


def _view_a_start(env: MujocoEnv) -> tuple[PyTree, PyTree]:
    start, has_critic = (
        env.initial(jax.random.key(0)),
        type(env).global_state is not MujocoEnv.global_state,
    )
    return env.observe(start), env.global_state(start) if has_critic else None
