"""Playing one episode in each lane, to its end, and scoring it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.policies import MatchPolicy, Policy, act, starting_memory
from jaxenv.batch.protocol import BatchLike
from jaxenv.batch.rollout import RolloutState, first_state
from jaxenv.core import transforms
from jaxenv.core.blame import blame, locate_caller
from jaxenv.core.compiling import call_compiled
from jaxenv.core.env import Env, Measured
from jaxenv.core.keys import as_typed_key
from jaxenv.core.struct import Record
from jaxenv.core.timestep import TimeStep
from jaxenv.core.tree import add_rewards, is_traced, select, zero_returns
from jaxenv.core.types import Key, PyTree
from jaxenv.core.wrapper import layers
from jaxenv.specs import SpecError

DEFAULT_MAX_STEPS = 10_000


class Evaluation(Record):
    """The outcome of each episode.

    Attributes:
        returns: The undiscounted returns, of shape `(episodes, *reward.shape)`. For a tree of
            rewards it is such a tree, as are `mean` and `standard_error`.
        lengths: The number of steps in each episode.
        finished: False for an episode that `evaluate` cut short, whose return is partial.
        info: The last `info` of each episode if the env is `Measured`, and else empty.
    """

    returns: PyTree
    lengths: jax.Array
    finished: jax.Array
    info: dict[str, PyTree] = dataclasses.field(default_factory=dict)

    @property
    def mean(self) -> PyTree:
        """The mean return, with the reward's shape."""
        return jax.tree.map(lambda part: part.mean(self._episode_axis), self.returns)

    @property
    def standard_error(self) -> PyTree:
        """The standard error of `mean`; NaN for a single episode."""
        axis, root = self._episode_axis, self.lengths.shape[-1] ** 0.5
        return jax.tree.map(lambda part: part.std(axis, ddof=1) / root, self.returns)

    def measures(self, env: Env | HostBatch) -> dict[str, jax.Array]:
        """Return what `env`, in which these episodes were played, reports of them by name."""
        over_episodes = functools.partial(compute_measures, env)
        for _ in range(self._episode_axis):
            over_episodes = jax.vmap(over_episodes)  # type: ignore[assignment]
        return over_episodes(self.info) if find_measured_layers(env) else {}

    @property
    def _episode_axis(self) -> int:
        return self.lengths.ndim - 1  # A vmap over `evaluate` puts its axes first.


def evaluate(
    key: Key,
    env: Env | HostBatch,
    policy: Policy | Sequence[Policy],
    episodes: int,
    *,
    max_steps: int | None = None,
    memory: PyTree = None,
    per_env: dict[str, PyTree] | None = None,
    swap_sides: bool = True,
) -> Evaluation:
    """Play exactly one episode in each of `episodes` lanes, keeping no trajectory.

    Averaging the first episodes to finish would favour short ones; this has no such bias. The same
    key gives any policy the same starts. It stops at `max_steps`, or at 10,000 steps if neither
    that nor the env sets a limit. `policy` and `memory` are as in `rollout`, and `per_env` is as in
    `Batch`: it gives each episode its own value of some parameters.

    Where there are several players or agents, `policy` may be a list with one for each. In episode
    i, policy k then plays index `(k + i) % len(policy)`, or k without `swap_sides`. The returns are
    in the order of the list. `memory`, if it is given, is a list too.

    A `HostBatch` has a fixed number of lanes, so it plays in rounds, and is reset for each.

    Raises:
        TypeError: `env` is a `Batch`; pass `batch.env`. Or `jax.grad` goes back through the
            result; use `rollout` for that.
        ValueError: `episodes` or `max_steps` is below 1, or a list has the wrong length.

    Examples:
        >>> def follow_the_pole(key, timestep):
        ...     return (timestep.observation[:, 2:].sum(axis=1) > 0).astype(int)
        >>> score = jaxenv.evaluate(key, jaxenv.make("CartPole-v1"), follow_the_pole, episodes=64)
        >>> print(score.returns.shape, score.mean > 400)
        (64,) True
    """
    if isinstance(env, Batch):
        raise TypeError("evaluate makes its own Batch, with a lane an episode; pass `batch.env`")
    if episodes < 1 or (max_steps is not None and max_steps < 1):
        raise ValueError(f"episodes and max_steps must be at least 1, got {episodes}, {max_steps}")
    if not (callable(policy) or isinstance(policy, list | tuple)):
        raise TypeError(f"expected a policy or a list of them, got {type(policy).__name__}")
    key, limit = as_typed_key(key), max_steps or env.max_steps or DEFAULT_MAX_STEPS
    play = functools.partial(_score, limit=limit, swap_sides=swap_sides)
    if not isinstance(env, HostBatch):
        batch = Batch(env, episodes, per_env=per_env, autoreset=False)
        return _forbid_gradient(call_compiled(play, key, 0, batch, policy, memory))
    if per_env:
        raise TypeError("a HostBatch has no parameters for `per_env` to set")

    def in_rounds(key: Key, policy: Any, memory: PyTree) -> Evaluation:
        firsts = jnp.arange(0, episodes, env.n, dtype=jnp.int32)
        rounds = jax.lax.map(
            lambda each: play(each[0], each[1], env, policy, memory),
            (jax.random.split(key, len(firsts)), firsts),
        )
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:episodes], rounds)

    return call_compiled(in_rounds, key, policy, memory)


def _forbid_gradient(score: Evaluation) -> Evaluation:
    """JAX's own error would be about a `while_loop` that the user never wrote."""
    if not is_traced(score):
        return score
    caller = locate_caller()
    return transforms.forbid_reverse_mode(
        score,
        f"jax.grad cannot go back through `evaluate`{f' ({caller})' if caller else ''}, which "
        "loops until the episodes end. Use jaxenv.rollout(key, jaxenv.Batch(env, episodes, "
        "autoreset=False), policy, steps) and sum the trajectory's rewards, or use jax.jacfwd",
    )


def _score(
    key: Key,
    first_episode: Any,
    batch: BatchLike,
    policy: Policy | Sequence[Policy],
    memory: PyTree,
    *,
    limit: int,
    swap_sides: bool,
) -> Evaluation:
    """Score one policy, or a match between several."""
    if callable(policy):
        return _score_policy(key, batch, policy, limit, starting_memory(policy, memory))
    shifts = (first_episode + jnp.arange(batch.n, dtype=jnp.int32)) * int(swap_sides)
    match = MatchPolicy(policy, batch.env_spec, shifts)
    score = _score_policy(key, batch, match, limit, match.starting_memories(memory))
    return score.replace(returns=match.by_policy(score.returns))


def _score_policy(
    key: Key, batch: BatchLike, policy: Policy, limit: int, memory: PyTree
) -> Evaluation:
    """Score each lane's first episode."""
    is_measured = isinstance(batch, Batch) and bool(find_measured_layers(batch.env))

    def info_to_keep(timestep: TimeStep) -> dict[str, Any]:
        return timestep.info if is_measured else {}

    def is_running(carry: tuple[jax.Array, RolloutState, Evaluation]) -> jax.Array:
        time, _, score = carry
        return (time < limit) & ~score.finished.all()

    def step(carry: tuple[jax.Array, RolloutState, Evaluation]) -> tuple[Any, ...]:
        time, now, score = carry
        now = step_at(time, key, batch, policy, now)
        timestep = now.timestep
        returns = add_rewards(score.returns, timestep.reward)
        updated = Evaluation(returns, score.lengths + 1, timestep.done, info_to_keep(timestep))
        score = select(score.finished | (time >= limit), score, updated)
        return time + 1, now, score

    start = first_state(key, batch, memory)
    returns, done = zero_returns(start.timestep.reward), start.timestep.done
    empty = Evaluation(returns, jnp.zeros_like(done, jnp.int32), done, info_to_keep(start.timestep))
    # `repeat_while` may take a few steps too many, which a simulator or a check would notice.
    repeat = jax.lax.while_loop if batch.has_side_effects else transforms.repeat_while
    return repeat(is_running, step, (jnp.int32(0), start, empty))[2]


def step_at(
    time: Any, key: Key, batch: BatchLike, policy: Policy, now: RolloutState
) -> RolloutState:
    """Let the policy take the step of this number, in episodes that all draw from `key`."""
    policy_key, step_key = jax.random.split(jax.random.fold_in(key, time))
    action, memory = act(policy, policy_key, now.timestep, now.memory)
    state, timestep = batch.step(step_key, now.state, action)
    return RolloutState(state, timestep, memory)


def play_until_done(
    advance: Callable[[int, RolloutState], tuple[RolloutState, Any]],
    now: RolloutState,
    times: range,
) -> Iterator[Any]:
    """Call `advance(time, now) -> (now, kept)` until every lane has frozen, and yield each `kept`.

    The loop runs on the host, so that memory follows the episodes' length and not their limit.
    """
    for time in times:
        now, kept = advance(time, now)
        yield jax.device_get(kept)
        if np.asarray(now.state.done).all():
            return


def find_measured_layers(env: Any) -> list[Measured]:
    return [layer for layer in layers(env)[::-1] if isinstance(layer, Measured)]


def compute_measures(env: Any, info: dict[str, PyTree]) -> dict[str, jax.Array]:
    """Return the measures of every layer. Where two use a name, the outer one counts."""
    found: dict[str, jax.Array] = {}
    for layer in find_measured_layers(env):
        given = layer.measures(dict(info))
        with blame(layer.measures):
            found |= _cast_measures(given, f"{type(layer).__name__}.measures")
    return found


def _cast_measures(given: Any, hook: str) -> dict[str, jax.Array]:
    if not isinstance(given, dict):
        raise TypeError(f"{hook} must return a dict, got {type(given).__name__}")
    numbers = {name: jnp.asarray(value, float) for name, value in given.items()}
    for name, number in numbers.items():
        if not isinstance(name, str) or number.shape:
            raise SpecError(
                f"{hook} must give each name one number for all the episodes, such as their "
                f"mean; got shape {number.shape} for {name!r}"
            )
    return numbers
