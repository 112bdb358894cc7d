"""gymnax's environments as `Env`s."""

import dataclasses
import functools
import inspect
import types
from typing import Any

import jax
import numpy as np

from jaxenv.core.env import Env
from jaxenv.core.extras import require
from jaxenv.core.fields import static
from jaxenv.core.names import unknown
from jaxenv.interop.peers import (
    PeerEnv,
    PeerState,
    built,
    outside_traces,
    own_params,
    require_known,
    reset_shapes,
)
from jaxenv.interop.values import plain, unbounded
from jaxenv.specs import Box, Discrete, EnvSpec, SpecError
from jaxenv.specs.leaves import Leaf, Spec, is_float

gymnax = require("gymnax", "gymnax")
spaces = gymnax.environments.spaces

_LIMIT = "max_steps_in_episode"
# Tasks whose observations leave the space that they declare.
_FALSE_BOUNDS = "GaussianBandit", "MemoryChain", "MetaMaze"


class GymnaxEnv(PeerEnv):
    """A gymnax env. Each has a subclass, whose parameters are the fields of its `EnvParams`."""

    @property
    def params(self) -> Any:
        """The parameters as gymnax takes them."""
        return _with(
            self.peer, {name: getattr(self, name) for name in _names(self.peer)}, self.max_steps
        )

    @property
    def spec(self) -> EnvSpec:
        statics = {name: getattr(self, name) for name in _static_names(self.peer)}
        return _spec(self.peer, self.max_steps, **statics)

    def begin(self, key: jax.Array) -> PeerState:
        observation, inner = self.peer.reset_env(key, self.params)
        return PeerState(inner, observation, None)

    def advance(self, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
        observation, inner, reward, terminated, info = self.peer.step_env(
            key, inner, action, self.params
        )
        info = {name: value for name, value in info.items() if name != "discount"}
        truncated = self.max_steps is not None and self.peer.is_truncated(inner, self.params)
        return PeerState(inner, observation, info, truncated), reward, terminated


def from_gymnax(env: Any, params: Any = None) -> Env:
    """Return a gymnax env, with `params` or its defaults, as an `Env`.

    Each float of `params` is a leaf unless a space depends on it. `max_steps_in_episode` becomes
    `max_steps`. Gradients flow wherever gymnax can let them.
    """
    if not isinstance(env, gymnax.environments.environment.Environment):
        raise TypeError(f"expected a gymnax env without its wrappers, got a {type(env).__name__}")
    params = env.default_params if params is None else params
    given = {name: getattr(params, name) for name in _names(env)}
    peer = _with_gradients(env)
    return _env_class(peer)(peer, **given, max_steps=int(getattr(params, _LIMIT)))


def from_gymnax_id(id: str, /, **params: Any) -> Env:
    """Return `gymnax.make(id)`. `params` are fields of its `EnvParams`, or options of its class."""
    require_known("gymnax", id, gymnax.registered_envs)
    if _LIMIT in params:
        params["max_steps"] = params.pop(_LIMIT)
    own, (peer, _) = own_params(params), built(gymnax.make, id, {})
    own |= {name: params.pop(name) for name in _names(peer) if name in params}
    options = inspect.signature(type(peer)).parameters
    for name in params.keys() - options.keys():
        raise TypeError(unknown(f"{id} parameter", name, [*_names(peer), *options, "max_steps"]))
    return from_gymnax(*built(gymnax.make, id, params)).replace(**own)


def from_space(space: Any) -> Spec:
    """Return a gymnax space as a spec."""
    if isinstance(space, spaces.Discrete):
        return Discrete(space.n)
    if isinstance(space, spaces.Box):
        return Box(np.asarray(space.low), np.asarray(space.high), space.shape, space.dtype)
    if isinstance(space, spaces.Dict):
        return {name: from_space(part) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(from_space, space.spaces))
    raise SpecError(f"gymnax's {type(space).__name__} has no spec")


def to_space(spec: Spec) -> Any:
    """Return a spec as a gymnax space."""
    return plain(_leaf_space, spec, dicts=spaces.Dict, tuples=spaces.Tuple)


def _leaf_space(leaf: Leaf) -> Any:
    if isinstance(leaf, Box):
        return spaces.Box(np.array(leaf.low), np.array(leaf.high), leaf.shape, leaf.dtype)
    if isinstance(leaf, Discrete) and not leaf.shape:
        return spaces.Discrete(leaf.n)
    raise SpecError(f"gymnax has no space for {leaf}")


def _names(peer: Any) -> list[str]:
    return [f.name for f in dataclasses.fields(peer.default_params) if f.name != _LIMIT]


def _with(peer: Any, values: dict[str, Any], max_steps: int | None) -> Any:
    """Return the peer's params. Some of its observations are scaled by the time limit."""
    default = getattr(peer.default_params, _LIMIT)
    return peer.default_params.replace(**values, **{_LIMIT: type(default)(max_steps or default)})


@functools.lru_cache(maxsize=64)
def _with_gradients(peer: Any) -> Any:
    return peer.with_transition_gradients() if peer.supports_transition_gradients else peer


@functools.lru_cache(maxsize=256)
def _spec(peer: Any, max_steps: int | None, /, **values: Any) -> EnvSpec:
    params = _with(peer, values, max_steps)
    with outside_traces():
        declared = from_space(peer.observation_space(params))
        action = from_space(peer.action_space(params))

    def corrected(leaf: Leaf, real: Any) -> Leaf:
        if not isinstance(leaf, Box):
            return leaf
        if type(peer).__name__ in _FALSE_BOUNDS or leaf.shape != real.shape:
            return unbounded(real)
        return Box(*leaf.bounds, leaf.shape, real.dtype) if is_float(real.dtype) else leaf

    real, _ = reset_shapes(lambda key: peer.reset_env(key, params))
    observation = jax.tree.map(corrected, declared, real)
    return EnvSpec(observation, action)


@functools.lru_cache(maxsize=64)
def _static_names(peer: Any) -> list[str]:
    """Return the parameters that are not floats, and those that move a bound when changed."""

    def is_static(name: str, default: Any) -> bool:
        if not isinstance(default, float):
            return np.ndim(default) == 0
        return _spec(peer, None, **{name: default + abs(default) / 64 + 1e-3}) != _spec(peer, None)

    return [name for name in _names(peer) if is_static(name, getattr(peer.default_params, name))]


@functools.lru_cache(maxsize=64)
def _env_class(peer: Any) -> type[GymnaxEnv]:
    statics, defaults = _static_names(peer), peer.default_params
    kinds = {
        name: "float" if isinstance(getattr(defaults, name), float) else "Any"
        for name in _names(peer)
    }
    body = {"__annotations__": kinds, "__module__": __name__} | {name: static() for name in statics}
    return types.new_class(type(peer).__name__, (GymnaxEnv,), exec_body=lambda ns: ns.update(body))
