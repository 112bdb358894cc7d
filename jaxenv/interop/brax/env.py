"""Brax's environments as `Env`s."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from brax import envs

from jaxenv.core.env import Env
from jaxenv.interop.peers import (
    PeerEnv,
    PeerState,
    built,
    outside_traces,
    own_params,
    require_known,
    reset_shapes,
)
from jaxenv.specs import Box, EnvSpec
from jaxenv.specs.trees import unbounded

_EPISODE_LENGTH = 1000  # The default of `brax.envs.create`.
# Where Brax's own learners look to see that `done` was only a time limit.
_TIMEOUT_FLAGS = "truncation", "time_out"


class BraxEnv(PeerEnv):
    """A Brax env. Its metrics are the info, and every episode has a start of its own."""

    @property
    def spec(self) -> EnvSpec:
        return _spec(self.peer)

    def begin(self, key: jax.Array) -> PeerState:
        return _kept(self.peer.reset(key))

    def advance(self, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
        after = self.peer.step(inner, action)
        done = jnp.any(after.done)
        timed_out = done & jnp.any(jnp.array([after.info.get(name, 0) for name in _TIMEOUT_FLAGS]))
        return _kept(after)._replace(truncated=timed_out), after.reward, done & ~timed_out

    def observe(self, state: PeerState) -> Any:
        return state.inner.obs

    def info(self, state: PeerState) -> dict[str, Any]:
        return dict(state.inner.metrics)


def from_brax(env: Any, *, max_steps: int | None = _EPISODE_LENGTH) -> Env:
    """Return a Brax env, without its training wrappers, as an `Env`."""
    layer = env
    while isinstance(layer, envs.Wrapper):
        # One's own wrapper may need an EpisodeWrapper below it, whose timeouts can be told apart.
        is_needed = layer is not env and isinstance(layer, envs.training.EpisodeWrapper)
        if type(layer).__module__ == envs.training.__name__ and not is_needed:
            raise TypeError(
                f"a {type(layer).__name__} hides the ends of episodes; pass env.unwrapped, or the "
                "result of brax.envs.get_environment"
            )
        layer = layer.env
    return BraxEnv(env, max_steps=max_steps)


def from_brax_id(id: str, /, **params: Any) -> Env:
    """Return `brax.envs.get_environment(id, **params)`, which takes `backend`, among others."""
    require_known("Brax", id, envs._envs)
    if "episode_length" in params:
        params["max_steps"] = params.pop("episode_length")
    own = own_params(params)
    return from_brax(built(envs.get_environment, id, params)).replace(**own)


def _kept(inner: Any) -> PeerState:
    return PeerState(inner, None, {})


@functools.lru_cache(maxsize=64)
def _spec(peer: Any) -> EnvSpec:
    observation = reset_shapes(peer.reset).obs
    with outside_traces():
        return EnvSpec(unbounded(observation), Box(-1, 1, (peer.action_size,)))
