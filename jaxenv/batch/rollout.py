"""Running a policy on a `Batch` for a fixed number of steps."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.batch.batch import Batch, Outcome, advance, check_state, observe
from jaxenv.batch.outputs import scan_rows, write_over
from jaxenv.batch.policies import (
    Policy,
    RandomPolicy,
    act_with_extras,
    broadcast_memory,
    starting_memory,
)
from jaxenv.batch.protocol import BatchLike
from jaxenv.compiler.fused.primitive import list_arguments
from jaxenv.compiler.fused.small_loops import fuse_if_small
from jaxenv.core import actions, keys
from jaxenv.core.compiling import call_compiled
from jaxenv.core.env import Env
from jaxenv.core.keys import as_typed_key
from jaxenv.core.struct import Record
from jaxenv.core.timestep import State, TimeStep, View
from jaxenv.core.transforms import by_platform
from jaxenv.core.tree import select
from jaxenv.core.types import Action, Key, Observation, PyTree
from jaxenv.ops.one_function import runs_fused

# Beyond this many numbers, actions drawn ahead would weigh on a rollout that drops them.
_MAX_DRAWN_AHEAD = 2**24
_LARGE_OBSERVATION = 1024  # In bytes.


class Trajectory(Record):
    """Consecutive steps of every lane. Each array has the leading axes `(steps, n)`.

    Attributes:
        observation: What was acted on.
        action_mask: What was allowed then, or `None`.
        action: As the env took it, in the spec's dtype.
        reward: Of the step.
        next_observation: The true successor, even where the lane then restarted.
        next_action_mask: The successor's mask.
        terminated: Whether the step ended the task, so that nothing follows it.
        truncated: Whether the episode was cut short there.
        info: The env's dict about the step.
        player: Who acted. This and the next five are `None` unless the spec declares them.
        next_player: The successor's current player.
        alive: Which agents could act.
        next_alive: Which can in the successor.
        global_state: What a central critic saw.
        next_global_state: The successor's.
        extras: What the policy returned beside each action in an `Acted`, or `None`.
        time: The steps that the episode had taken before this one. It is `None` from a `HostBatch`
            and from a replay buffer.
    """

    observation: Observation
    action_mask: PyTree
    action: Action
    reward: PyTree
    next_observation: Observation
    next_action_mask: PyTree
    terminated: jax.Array
    truncated: jax.Array
    info: dict[str, PyTree]
    player: Any = None
    next_player: Any = None
    alive: Any = None
    next_alive: Any = None
    global_state: PyTree = None
    next_global_state: PyTree = None
    extras: PyTree = None
    time: Any = None

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


class RolloutState(Record):
    """Where a rollout stopped: the batch's state, the last timestep and the policy's memory."""

    state: PyTree
    timestep: TimeStep
    memory: PyTree = None


def first_state(key: Key, batch: BatchLike, memory: PyTree) -> RolloutState:
    """Reset the batch, and give each lane a copy of `memory`."""
    state, timestep = batch.reset(key)
    return RolloutState(state, timestep, broadcast_memory(memory, timestep))


def step_record(before: TimeStep, action: Action, after: TimeStep) -> Trajectory:
    """Return one row of a trajectory."""
    return Trajectory(
        **View.of(before).as_kwargs(),
        **View.of(after, "final_").as_kwargs("next_"),
        action=action,
        reward=after.reward,
        terminated=after.terminated,
        truncated=after.truncated,
        info=after.info,
    )


def rollout(
    key: Key,
    batch: BatchLike,
    policy: Policy,
    steps: int,
    *,
    start: RolloutState | None = None,
    memory: PyTree = None,
    into: Trajectory | None = None,
) -> tuple[RolloutState, Trajectory]:
    """Take `steps` steps in every lane, and return where they ended and what happened.

    Call it inside `jax.jit`: it is then traced once, and the fields that you drop cost nothing.

    Args:
        key: The source of all randomness. Without `start`, the batch is reset with this very key.
        batch: The lanes.
        policy: `policy(key, timestep) -> action` over the whole batch or, with `memory`,
            `policy(key, timestep, memory) -> (action, memory)`. The action may be an `Acted`.
        steps: A static number of steps.
        start: An earlier rollout's end, from which to go on.
        memory: One lane's starting memory, restored whenever that lane starts an episode. By
            default it is the policy's attribute `memory`, which a trained agent has.
        into: An earlier trajectory of the same size to write over. If it is a donated argument of
            your `jax.jit`, no new memory is needed. Its fields that are `None` are left out.

    Raises:
        TypeError: `batch` is a bare `Env`, or a policy with memory returns none.
        SpecError: The policy's action does not fit `batch.spec.action`.
        ValueError: An array of `into` has another shape or dtype than its field needs.

    Examples:
        >>> batch = jaxenv.Batch(jaxenv.make("CartPole-v1"), 8)
        >>> end, trajectory = jaxenv.rollout(key, batch, jaxenv.random_policy(batch), steps=100)
        >>> trajectory.observation.shape
        (100, 8, 4)
    """
    if isinstance(batch, Env):
        raise TypeError("rollout takes a Batch; pass jaxenv.Batch(env, n)")
    if steps < 0:
        raise ValueError(f"steps must be at least 0, got {steps}")
    if not isinstance(into, Trajectory | None):
        raise TypeError(f"`into` must be a Trajectory, got a {type(into).__name__}")
    play = functools.partial(_rollout, steps=steps)
    memory = starting_memory(policy, memory)
    return call_compiled(play, as_typed_key(key), batch, policy, start, memory, into)


def _rollout(
    key: Key,
    batch: BatchLike,
    policy: Policy,
    start: RolloutState | None,
    memory: PyTree,
    into: Trajectory | None,
    *,
    steps: int,
) -> tuple[RolloutState, Trajectory]:
    if start is None:
        start = RolloutState(*batch.reset(key))
    blank = broadcast_memory(memory, start.timestep)
    if start.memory is None:
        start = start.replace(memory=blank)
    elif memory is None:
        raise ValueError("`start` holds a policy's memory, so pass the starting `memory` too")

    # Each step's two keys stay side by side. Parting them into two arrays takes a transpose, and
    # LLVM can hang when XLA fuses that with the hash of a flat key.
    key_pairs = keys.split(key, (steps, 2))
    play = functools.partial(_play, key_pairs, batch, policy, start, blank)
    end, trajectory = fuse_if_small(play, steps)
    return end, trajectory if into is None else write_over(into, trajectory)


def _play(
    key_pairs: jax.Array, batch: BatchLike, policy: Policy, start: RolloutState, blank: PyTree
) -> tuple[RolloutState, Trajectory]:
    steps, drawn = len(key_pairs), _draw_actions_ahead(batch, policy, key_pairs, start)
    carries_outcomes = steps > 0 and _are_outcomes_cheaper(batch, start)
    stepper = _carry_outcomes(batch, start) if carries_outcomes else _carry_timesteps(batch, start)
    is_random = isinstance(policy, RandomPolicy)  # Any other needs each observation at once.
    observes_late = is_random and carries_outcomes and _is_observing_late_cheaper(batch, start)

    def step(carry: tuple[Any, Any], inputs: tuple[Any, ...]) -> tuple[PyTree, PyTree]:
        (before, memory), (is_first, (policy_key, step_key), action) = carry, inputs
        seen, extras = stepper.observe(*before), None
        if drawn is None:
            shown = select(is_first, start.timestep, seen) if carries_outcomes else seen
            acted, memory = act_with_extras(policy, policy_key, shown, memory)
            action, extras = acted.action, acted.extras
        time = before[0].time if isinstance(before[0], State) else None
        after = stepper.step(step_key, before[0], action)
        timestep = stepper.observe(*after)
        taken = actions.validate_action(
            batch.spec.action, action, checked=False, clamp=batch.clamps_actions
        )
        row = step_record(seen, taken, timestep).replace(extras=extras, time=time)
        return (after, select(timestep.done, blank, memory)), (row, (before, after))

    def observe_again(row: Trajectory, states: tuple[Any, Any]) -> Trajectory:
        before, after = (stepper.observe(*each) for each in states)
        return step_record(before, row.action, after).replace(time=row.time)

    (last, memory), trajectory = scan_rows(
        step,
        ((start.state, stepper.first), start.memory),
        (jnp.arange(steps) == 0, key_pairs, drawn),
        remake=observe_again if observes_late else None,
        unroll=batch.unroll,
        runs_long=not is_random,  # As it does in training.
    )
    if drawn is not None:
        trajectory = trajectory.replace(action=drawn)
    if carries_outcomes:
        trajectory = _set_first_view(start.timestep, trajectory)
    return RolloutState(last[0], stepper.observe(*last), memory), trajectory


class _Stepper(NamedTuple):
    """What a loop carries of its latest step: how to begin it, renew it and make its timestep."""

    first: Any
    step: Callable[[jax.Array, Any, Any], tuple[Any, Any]]
    observe: Callable[[Any, Any], TimeStep]


def _carry_timesteps(batch: BatchLike, start: RolloutState) -> _Stepper:
    return _Stepper(start.timestep, batch.step, lambda state, timestep: timestep)


def _carry_outcomes(batch: Any, start: RolloutState) -> _Stepper:
    """Carry each step's outcome, and make the observations from it only where they are used.

    That is cheaper than carrying a timestep, which holds two of them. But `start` has no outcome,
    so a placeholder is made of its state, and `rollout` puts `start.timestep` in the first row.
    """
    state = start.state
    after = State(state.inner, state.time, state.terminated, state.truncated)
    first = Outcome(after, start.timestep.reward)
    return _Stepper(first, functools.partial(advance, batch), functools.partial(observe, batch))


def _set_first_view(timestep: TimeStep, trajectory: Trajectory) -> Trajectory:
    views = jax.tree.map(
        lambda rows, first: jax.lax.dynamic_update_index_in_dim(rows, first, 0, axis=0),
        View.of(trajectory),
        View.of(timestep),
    )
    return trajectory.replace(**views.as_kwargs())


def _are_outcomes_cheaper(batch: BatchLike, start: RolloutState) -> bool:
    if not isinstance(batch, Batch):
        return False
    check_state(batch, start.state)
    # A timestep holds two observations, but small ones cost less than a state's many parts.
    seen = _size(start.timestep.observation)
    return _size(start.state.inner) <= seen * (2 if seen >= _LARGE_OBSERVATION * batch.n else 1)


def _is_observing_late_cheaper(batch: Any, start: RolloutState) -> bool:
    """Unless `observe` is fused, XLA would store its partial results for all the steps."""
    if not runs_fused(batch.env.observe):
        return False
    stepper = _carry_outcomes(batch, start)
    program = jax.make_jaxpr(lambda: stepper.observe(start.state, stepper.first).observation)()
    return _size(list_arguments(program.jaxpr)) <= _size(start.timestep.observation) / 4


def _size(tree: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _draw_actions_ahead(
    batch: BatchLike, policy: Policy, key_pairs: jax.Array, start: RolloutState
) -> Action:
    """Return every step's action, if these are random and depend on nothing that happens."""
    spec, timestep = batch.spec.action, start.timestep
    is_blind = isinstance(policy, RandomPolicy) and timestep.action_mask is None
    numbers = len(key_pairs) * sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(spec))
    # Under `vmap`, other kinds of key may give other draws.
    maps_exactly = jax.random.key_impl(key_pairs) == keys.DEFAULT
    if not (is_blind and maps_exactly and start.memory is None and numbers <= _MAX_DRAWN_AHEAD):
        return None
    if batch.has_side_effects:  # A check must see an action before any clamp.
        return None

    def draw(key: Key) -> Action:
        return actions.validate_action(spec, policy(key, timestep), checked=False)

    # A TPU's compiler would spend seconds on one kernel for all steps, so it gets eight at a time.
    in_rows = functools.partial(jax.lax.map, draw, batch_size=8)
    return by_platform(key_pairs[:, 0], default=jax.vmap(draw), tpu=in_rows)
