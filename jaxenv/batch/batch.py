"""`Batch`: many episodes of one env, stepped together and restarted as they end."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.batch import keys, restarts
from jaxenv.batch.lanes import Lanes
from jaxenv.batch.restarts import Restarts, Schedule
from jaxenv.core import actions
from jaxenv.core import env as episode
from jaxenv.core.arrays import select
from jaxenv.core.env import Env
from jaxenv.core.fields import static
from jaxenv.core.pytree import Configurable
from jaxenv.core.timestep import State, TimeStep
from jaxenv.core.wrapper import checked_values

Result = TypeVar("Result")


class BatchState(State):
    """A `State` with a leading axis of lanes, and the means to restart them. All plain arrays."""

    restarts: Restarts | None


class Batch(Configurable):
    """`n` lanes of one env, with vmap, automatic resets and keys taken care of.

    The start of lane i's k-th episode depends only on the key given to `reset`, on i, on k and on
    the current parameters. A step's randomness depends only on that step's key and on i.

    Attributes:
        env: The environment.
        n: The number of lanes.
        per_env: Parameters that differ between lanes, by name, each with a leading axis of `n`.
        autoreset: Whether a finished lane restarts in the same step. Otherwise it freezes.
        schedule: When starts are computed: "plain", "spare" or "compact". It changes the speed
            and not the results. `None` chooses by the cost of the env's `initial`.
    """

    env: Env
    n: int = static(at_least=1, at_most=2**31 - 1)
    per_env: dict[str, Any] | None = None
    autoreset: bool = static(True)
    schedule: Schedule | None = static(None, choices=(None, "plain", "spare", "compact"))
    _keyword_only = ("per_env", "autoreset", "schedule")

    def __post_init__(self) -> None:
        if self.per_env is not None:
            vars(self)["per_env"] = {
                name: checked_values(self.env, name, values, (self.n,))
                for name, values in self.per_env.items()
            }

    @property
    def spec(self) -> specs.EnvSpec:
        """The env's spec with a leading axis of lanes."""
        return specs.batched(self.env.spec, self.n)

    def reset(self, key: jax.Array) -> tuple[BatchState, TimeStep]:
        """Start every lane's first episode."""
        return _reset(self, keys.words(key))

    def step(self, key: jax.Array, state: BatchState, action: Any) -> tuple[BatchState, TimeStep]:
        """Take one step in every lane."""
        if not isinstance(state, BatchState):
            raise TypeError(f"expected the state from Batch.reset, got a {type(state).__name__}")
        if state.time.shape != (self.n,):
            raise ValueError(f"expected a state of {self.n} lanes, got shape {state.time.shape}")
        if (state.restarts is not None) != self.autoreset:
            raise ValueError(f"this state is from a Batch with autoreset={not self.autoreset}")
        spec = specs.batched(self.env.spec.action, self.n)
        action = actions.accept(spec, action, checked=self.env.checked)
        return _step(self, keys.words(key), state, action)


@jax.jit
def _reset(batch: Batch, key_words: jax.Array) -> tuple[BatchState, TimeStep]:
    def reset(lanes: Lanes) -> tuple[BatchState, TimeStep]:
        start_keys = keys.first_starts(key_words, batch.n)
        inner, pending = restarts.begin(lanes, start_keys, _schedule(batch, lanes))
        first = jax.vmap(episode.starting, axis_size=batch.n)(lanes.live(inner))
        timestep = lanes.map(episode.timestep, first)
        return _pack(lanes, first, pending if batch.autoreset else None), timestep

    return _with_lanes(batch, reset)


@jax.jit
def _step(
    batch: Batch, key_words: jax.Array, state: BatchState, action: Any
) -> tuple[BatchState, TimeStep]:
    def step(lanes: Lanes) -> tuple[BatchState, TimeStep]:
        step_keys = lanes.key(keys.for_step(key_words, batch.n))
        before = State(lanes.live(state.inner), state.time, state.terminated, state.truncated)
        advance = episode.advance if batch.autoreset else episode.advance_unless_done
        after, reward = lanes.map(advance, step_keys, before, action)
        timestep = lanes.map(episode.timestep, after, reward)
        if state.restarts is None:
            return _pack(lanes, after, None), timestep

        done = after.done
        inner, pending = restarts.restart(
            lanes, state.restarts, done, lanes.stored(after.inner), _schedule(batch, lanes)
        )
        timestep = timestep.replace(
            observation=lanes.map(episode.observation, lanes.live(inner)),
            action_mask=lanes.map(episode.mask, lanes.live(inner)),
        )
        # No lane is ever left finished, so the state's flags stay as they are: all false.
        time = select(done, jnp.zeros_like(after.time), after.time)
        return state.replace(inner=inner, time=time, restarts=pending), timestep

    return _with_lanes(batch, step)


def _with_lanes(batch: Batch, function: Callable[[Lanes], Result]) -> Result:
    """Trace with flat keys or, for an env that cannot take them, with JAX's equivalent ones.

    `jax.random.poisson` insists on JAX's own. Any other fault shows again on the second try.
    """
    try:
        return function(Lanes(batch.env, batch.per_env or {}, keys.FLAT))
    except (NotImplementedError, TypeError, ValueError):
        pass
    return function(Lanes(batch.env, batch.per_env or {}, keys.DEFAULT))


def _schedule(batch: Batch, lanes: Lanes) -> Schedule:
    return batch.schedule or restarts.choose(lanes, batch.n)


def _pack(lanes: Lanes, state: State, pending: Restarts | None) -> BatchState:
    inner = lanes.stored(state.inner)
    return BatchState(inner, state.time, state.terminated, state.truncated, pending)
