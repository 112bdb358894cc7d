"""What the adapters of the other JAX suites share."""

import abc
import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core.env import Env
from jaxenv.core.fields import static
from jaxenv.core.names import unknown

Peer = TypeVar("Peer")


class PeerState(NamedTuple):
    """The peer's own state, and what came with it, since a peer cannot observe a state later."""

    inner: Any
    observation: Any
    info: Any
    truncated: Any = False


class PeerEnv(Env):
    """Another suite's env. It evens out the types that a peer's reset and step disagree on.

    The peer always runs in 32 bits, since many of their tasks cannot be traced with x64 on.
    """

    peer: Any = static()

    @abc.abstractmethod
    def begin(self, key: jax.Array) -> PeerState:
        """Return the peer's first state, with `None` for an info that only a step gives."""

    @abc.abstractmethod
    def advance(self, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
        """Return the peer's next state, its reward, and whether it has truly terminated."""

    def initial(self, key: jax.Array) -> PeerState:
        env = _narrowed(self)
        with jax.enable_x64(False):
            like, state = _state_after_a_step.eval_shape(env, key), env.begin(key)
            if state.info is None:
                state = state._replace(info=jax.tree.map(jnp.zeros_like, like.info))
            return _conformed(state, like)

    def transition(self, key: jax.Array, state: PeerState, action: Any) -> tuple[Any, Any, Any]:
        env, action = _narrowed((self, action))
        with jax.enable_x64(False):
            after, reward, terminated = _advance(env, key, state.inner, action)
            reward = jnp.reshape(reward, self.spec.reward.shape)
            return _conformed(after, state), reward, jnp.reshape(terminated, ()).astype(bool)

    def observe(self, state: PeerState) -> Any:
        return state.observation

    def truncated(self, state: PeerState) -> jax.Array:
        return state.truncated

    def info(self, state: PeerState) -> dict[str, Any]:
        return dict(state.info)


def built(make: Callable[..., Peer], id: str, options: dict[str, Any]) -> Peer:
    """Return `make(id, **options)`: the same object for equal options, so that it compiles once."""
    shared = all(isinstance(value, Hashable) for value in options.values())
    with outside_traces():
        return (_shared if shared else _shared.__wrapped__)(make, id, **options)


@contextlib.contextmanager
def outside_traces() -> Iterator[None]:
    """Let a peer compute something that is kept, even if it is first needed under `jit`."""
    with jax.ensure_compile_time_eval(), jax.enable_x64(False):
        yield


def require_known(suite: str, id: str, ids: Iterable[str]) -> None:
    if id not in ids:
        raise ValueError(unknown(f"{suite} environment", id, ids))


def own_params(params: dict[str, Any]) -> dict[str, Any]:
    """Take out of `params` those that every `Env` has."""
    return {name: params.pop(name) for name in ("max_steps", "checked") if name in params}


def reset_shapes(reset: Callable[[jax.Array], Any]) -> Any:
    with jax.enable_x64(False):
        return jax.eval_shape(lambda: reset(jax.random.key(0)))


@functools.lru_cache(maxsize=64)
def _shared(make: Callable[..., Any], id: str, /, **options: Any) -> Any:
    return make(id, **options)


@jax.jit
def _advance(env: PeerEnv, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
    """Trace a peer once, as some take seconds, and on a copy of the state, as some edit it."""
    return env.advance(key, inner, action)


@jax.jit
def _state_after_a_step(env: PeerEnv, key: jax.Array) -> PeerState:
    return _advance(env, key, env.begin(key).inner, specs.zeros(env.spec.action))[0]


def _narrowed(tree: Any) -> Any:
    def narrow(array: Any) -> Any:
        return array.astype(f"{array.dtype.kind}4") if array.dtype.itemsize == 8 else array

    return jax.tree.map(narrow, tree)


def _conformed(state: PeerState, like: PeerState) -> PeerState:
    def conform(value: Any, model: Any) -> jax.Array:
        return jnp.broadcast_to(jnp.asarray(value, model.dtype), model.shape)

    return jax.tree.map(conform, state, like)
