"""`Batch`: many episodes of one env, stepped together and restarted as they end."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from jaxenv import specs
from jaxenv.batch import restarts
from jaxenv.batch.lanes import (
    Lanes,
    lanes_per_device,
    on_each_device,
    parse_lane_values,
    validate_per_env,
)
from jaxenv.batch.reset_program import ResetProgram
from jaxenv.batch.restarts import Restarts, Schedule, choose_schedule
from jaxenv.core import episode, keys
from jaxenv.core.env import Env
from jaxenv.core.params import static
from jaxenv.core.struct import Configurable, Record
from jaxenv.core.timestep import State, TimeStep
from jaxenv.core.transforms import by_platform, mark_varying, vary_alike
from jaxenv.core.tree import select, strip_weak_types
from jaxenv.core.types import Action, Key, PyTree
from jaxenv.specs.membership import as_array

_MIN_LEAVES_FOR_BARRIER = 14


class BatchState(State):
    """A `State` and the means to restart it, all as plain arrays with a leading axis of lanes."""

    restarts: Restarts


class FreezingState(BatchState):
    """The state of a `Batch` whose finished lanes freeze."""


class Outcome(Record):
    """Where a step led, before any lane restarted, and its reward."""

    after: State
    reward: PyTree


Result: TypeAlias = tuple[BatchState, TimeStep]


class Batch(Configurable):
    """`n` lanes of one env, with vmap, automatic resets and keys taken care of.

    The start of lane i's k-th episode depends only on the key given to `reset`, on i, on k and on
    the current parameters. A step's randomness depends only on that step's key and on i.

    Attributes:
        env: The environment.
        n: The number of lanes.
        per_env: Parameters that differ between lanes, by name, each with a leading axis of `n`.
        autoreset: Whether a finished lane restarts in the same step. Otherwise it freezes.
        mesh: Devices that share out the lanes, over all its axes. It changes no result.
        schedule: When starts are computed: "plain", "spare" or "compact". It changes the speed
            and not the results. `None` chooses by the cost of the env's `initial`.
        unroll: How many steps of a `rollout` share one pass of its loop. It changes the speed and
            the time to compile, and results by rounding at most. `None` chooses by platform.

    Raises:
        ValueError: A `per_env` value is static or lacks a row for each lane, or `n` does not
            divide among the mesh's devices.

    Examples:
        >>> batch = jaxenv.Batch(jaxenv.make("CartPole-v1"), 8)
        >>> reset_key, step_key = jax.random.split(key)
        >>> state, timestep = batch.reset(reset_key)
        >>> state, timestep = batch.step(step_key, state, jnp.zeros(8, int))
        >>> timestep.observation.shape
        (8, 4)
    """

    env: Env
    n: int = static(at_least=1, at_most=2**31 - 1)
    per_env: dict[str, PyTree] | None = None
    autoreset: bool = static(True)
    mesh: Mesh | None = static(None)
    schedule: Schedule | None = static(None, choices=(None, "plain", "spare", "compact"))
    unroll: int | None = static(None, at_least=1, at_most=1024)
    _keyword_only = ("per_env", "autoreset", "mesh", "schedule", "unroll")

    def _assign(self, values: dict[str, Any]) -> None:
        env, per_env = (vars(self) | values)["env"], values.get("per_env")
        if isinstance(env, Env) and isinstance(per_env, dict):
            read = {name: parse_lane_values(env, name, each) for name, each in per_env.items()}
            values = values | {"per_env": read}
        super()._assign(values)

    def __post_init__(self) -> None:
        if self.mesh is not None:
            lanes_per_device(self.n, self.mesh)
        if self.per_env is not None:
            vars(self)["per_env"] = validate_per_env(self.env, self.per_env, self.n)

    @property
    def spec(self) -> specs.EnvSpec:
        """The env's spec with a leading axis of lanes."""
        return specs.batched(self.env.spec, self.n)

    @property
    def env_spec(self) -> specs.EnvSpec:
        """The spec of one lane."""
        return self.env.spec

    @property
    def max_steps(self) -> int | None:
        return self.env.max_steps

    @property
    def clamps_actions(self) -> bool:
        return self.env.clamps_actions

    @property
    def has_side_effects(self) -> bool:
        return self.env.checked

    def reset(self, key: Key) -> tuple[BatchState, TimeStep]:
        """Start every lane's first episode. Each array returned has a leading axis of `n`."""
        return _reset(self, keys.to_words(key))

    def reset_to(self, key: Key, inner: PyTree) -> tuple[BatchState, TimeStep]:
        """Start each lane's first episode at its row of `inner`, as `Env.reset_to` does.

        Later episodes start as they would after `reset(key)`.
        """
        inner = strip_weak_types(inner)
        for path, rows in jax.tree.leaves_with_path(inner):
            if rows.shape[:1] != (self.n,):
                raise specs.SpecError(
                    f"reset_to: state{jax.tree_util.keystr(path)} needs a leading axis of "
                    f"{self.n} lanes, got shape {rows.shape}"
                )
        return _reset(self, keys.to_words(key), (Lanes.with_keys_as_data(inner),))

    def restart(self, state: BatchState, where: Any) -> tuple[BatchState, TimeStep]:
        """Move some lanes of `state`, frozen or not, to the start of their next episode.

        `where` has a bool for each lane, and any other shape raises `SpecError`. The other lanes
        stay as they are. The timestep shows every lane, with a reward of zero.
        """
        check_state(self, state)
        where = as_array("where", where)
        if where.dtype != bool or where.shape != (self.n,):
            found = f"{where.dtype}{list(where.shape)}"
            raise specs.SpecError(f"`where` needs a bool for each of {self.n} lanes, got {found}")
        return _restart(self, state, where)

    def step(self, key: Key, state: BatchState, action: Action) -> tuple[BatchState, TimeStep]:
        """Take one step in every lane, with one fresh `key` for them all.

        Raises:
            SpecError: `action` does not fit `batch.spec.action`, as for `Env.step`.
            ValueError: `state` is from a batch of another size or another `autoreset`.
        """
        return _step(self, keys.to_words(key), state, _prepare_action(self, state, action))


def advance(
    batch: Batch, key: Key, state: BatchState, action: Action
) -> tuple[BatchState, Outcome]:
    """Do the first half of `batch.step`, which `observe` completes."""
    return _advance(batch, keys.to_words(key), state, _prepare_action(batch, state, action))


@jax.jit
def observe(batch: Batch, state: BatchState, outcome: Outcome) -> TimeStep:
    """Return the timestep of the step that had this `outcome`, and left the lanes in `state`."""

    def observe_lanes(
        lanes: Lanes, numbers: jax.Array, _: None, inner: PyTree, outcome: Outcome
    ) -> TimeStep:
        timestep = lanes.map(
            episode.timestep, _episode_states(lanes, outcome.after), outcome.reward
        )
        if not batch.autoreset:
            return timestep
        # The numbers give `vmap` its size, as a state may have no arrays.
        states = lanes.with_typed_keys(inner)
        after_restarts = lanes.map(lambda env, own, _: episode.view(env, own), states, numbers)
        return timestep.replace(**after_restarts.as_kwargs())

    return _call_with_lanes(batch, observe_lanes, None, state.inner, outcome)


def check_state(batch: Batch, state: BatchState) -> None:
    if not isinstance(state, BatchState):
        raise TypeError(f"expected the state from Batch.reset, got a {type(state).__name__}")
    if state.time.shape != (batch.n,):
        raise ValueError(f"expected a state of {batch.n} lanes, got shape {state.time.shape}")
    if isinstance(state, FreezingState) == batch.autoreset:
        raise ValueError(f"this state is from a Batch with autoreset={not batch.autoreset}")


def _prepare_action(batch: Batch, state: BatchState, action: Action) -> Action:
    check_state(batch, state)
    alive = _alive(batch, state.inner) if batch.env.spec.mortal else None
    return episode.prepare_action(batch.env, action, alive, batch.n)


@jax.jit
def _alive(batch: Batch, inner: PyTree) -> jax.Array:
    def observe_lanes(lanes: Lanes, numbers: jax.Array, _: None, inner: PyTree) -> jax.Array:
        return lanes.map(episode.alive_agents, lanes.with_typed_keys(inner))

    return _call_with_lanes(batch, observe_lanes, None, inner)


@jax.jit
def _step(batch: Batch, key_words: jax.Array, state: BatchState, action: Action) -> Result:
    state, outcome = _advance(batch, key_words, state, action)
    return state, observe(batch, state, outcome)


@jax.jit
def _advance(
    batch: Batch, key_words: jax.Array, state: BatchState, action: Action
) -> tuple[BatchState, Outcome]:
    def step(
        lanes: Lanes, numbers: jax.Array, key_words: jax.Array, state: BatchState, action: Action
    ) -> tuple[BatchState, Outcome]:
        step_keys = lanes.key(keys.for_step(key_words, numbers))
        rule = episode.advance if batch.autoreset else episode.advance_unless_done
        after, reward = lanes.map(rule, step_keys, _episode_states(lanes, state), action)
        inner, terminated, reward = _finish_before_restarts(
            (lanes.with_keys_as_data(after.inner), after.terminated, reward)
        )
        after = after.replace(inner=inner, terminated=terminated)
        outcome = Outcome(after, reward)
        if not batch.autoreset:
            return state.replace(**vars(after)), outcome
        # No lane is ever left finished, so the state's flags stay as they are: all false.
        state = state.replace(inner=inner, time=after.time)
        return _restart_lanes(batch, lanes, state, after.done), outcome

    return _call_with_lanes(batch, step, key_words, state, action)


def _finish_before_restarts(arrays: PyTree) -> PyTree:
    """Have a GPU finish the step of a state of many parts before it restarts any lane.

    Otherwise XLA fuses the step into the kernels that restart. Those read the old state while they
    overwrite it, so it would first copy each part, with a kernel for each.
    """
    if len(jax.tree.leaves(arrays)) < _MIN_LEAVES_FOR_BARRIER:
        return arrays
    arrays = vary_alike(arrays)  # As they will after the barrier.
    return by_platform(arrays, default=lambda arrays: arrays, gpu=jax.lax.optimization_barrier)


@jax.jit
def _reset(batch: Batch, key_words: jax.Array, given: tuple[Any, ...] = ()) -> Result:
    def reset(lanes: Lanes, numbers: jax.Array, key_words: jax.Array, *given: Any) -> Result:
        start_keys, n = keys.first_starts(key_words, numbers), len(numbers)
        reset_program = ResetProgram.of(lanes, start_keys)
        schedule = (
            (batch.schedule or choose_schedule(reset_program, n)) if batch.autoreset else "plain"
        )
        inner, pending = restarts.begin(reset_program, start_keys, schedule)
        if given:
            inner = lanes.with_keys_as_data(
                lanes.map(episode.start_at, *given, lanes.key(start_keys))
            )
        first = jax.vmap(episode.begin_episode, axis_size=n)(inner)
        kind = BatchState if batch.autoreset else FreezingState
        return _with_timestep(lanes, kind(**vars(first), restarts=pending))

    return _call_with_lanes(batch, reset, key_words, *given)


@jax.jit
def _restart(batch: Batch, state: BatchState, where: jax.Array) -> Result:
    def restart(lanes: Lanes, _: jax.Array, __: None, state: BatchState, where: Any) -> Result:
        state = _restart_lanes(batch, lanes, state, where)
        flags = {"terminated": state.terminated & ~where, "truncated": state.truncated & ~where}
        return _with_timestep(lanes, state.replace(**flags))

    return _call_with_lanes(batch, restart, None, state, where)


def _restart_lanes(batch: Batch, lanes: Lanes, state: BatchState, where: jax.Array) -> BatchState:
    """Return `state` with the next start in some lanes, and with its flags as they are."""
    reset_program = ResetProgram.of(lanes, state.restarts.start_keys)
    schedule = batch.schedule or choose_schedule(reset_program, len(where))
    inner, pending = restarts.restart(reset_program, state.restarts, where, state.inner, schedule)
    time = select(where, jnp.zeros_like(state.time), state.time)
    return state.replace(inner=inner, time=time, restarts=pending)


def _with_timestep(lanes: Lanes, state: BatchState) -> Result:
    return state, lanes.map(episode.timestep, _episode_states(lanes, state))


def _episode_states(lanes: Lanes, state: State) -> State:
    """Return a `Batch`'s state as one plain `State` for each lane."""
    return State(lanes.with_typed_keys(state.inner), state.time, state.terminated, state.truncated)


def _call_with_lanes(
    batch: Batch, function: Callable[..., Any], key_words: jax.Array | None, *rows: Any
) -> PyTree:
    """Return `function(lanes, their numbers, key_words, *rows)`, on each device of any mesh."""

    def on_one_device(shared: PyTree, own: PyTree) -> PyTree:
        (env, key_words), (per_env, rows) = mark_varying((shared, own), (shared, own))
        mesh, n = batch.mesh, batch.n // (batch.mesh.size if batch.mesh else 1)
        numbers = jnp.arange(n, dtype=jnp.int32) + (
            jax.lax.axis_index(mesh.axis_names) * n if mesh else 0
        )

        def with_keys(impl: Any) -> PyTree:
            result = function(Lanes(env, per_env, impl), numbers, key_words, *rows)
            return mark_varying(result, (key_words, rows))

        # `jax.random.poisson` insists on JAX's own keys, as does code that mixes in its own. An
        # error that has another cause comes again.
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            return with_keys(keys.FLAT)
        return with_keys(keys.DEFAULT)

    arguments = (batch.env, key_words), (batch.per_env or {}, rows)
    if batch.mesh is None:
        return on_one_device(*arguments)
    return on_each_device(batch.mesh, on_one_device, *arguments)
