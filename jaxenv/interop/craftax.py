"""Craftax's own games as `Env`s, such as `craftax:Craftax-Pixels-v1`."""

import dataclasses
import importlib
from typing import Any

import jax
import numpy as np

from jaxenv.core.env import Env, Measured
from jaxenv.core.errors import describe_unknown
from jaxenv.envs.craftax.scores import rates_and_score
from jaxenv.interop.craftax_worlds import safely_made
from jaxenv.interop.peers import (
    PeerEnv,
    PeerState,
    built,
    default_settings,
    imported,
    own_params,
    require_known,
)
from jaxenv.specs import Box, Discrete, EnvSpec

craftax = imported("craftax.craftax_env", "craftax")

_IDS = [f"Craftax-{game}{view}-v1" for game in ("", "Classic-") for view in ("Symbolic", "Pixels")]
_NEVER = 2**31 - 1


class CraftaxEnv(Measured, PeerEnv):
    """A game of Craftax's that does not reset itself, and its `EnvParams`."""

    params: Any = None

    @property
    def spec(self) -> EnvSpec:
        # The full game declares 0 to 1, but its tenths of health reach 1.3.
        observation = Box(-np.inf, np.inf, self.peer.observation_space(None).shape)
        return EnvSpec(observation, Discrete(self.peer.num_actions))

    def begin(self, key: jax.Array) -> PeerState:
        def world(key: jax.Array, params: Any) -> Any:
            return self.peer.reset_env(key, params)[1]

        return PeerState(safely_made(world, key, self._untimed), None, {})

    def advance(self, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
        _, after, reward, done, _ = self.peer.step_env(key, inner, action, self._untimed)
        return PeerState(after, None, {}), reward, done

    def observe(self, state: PeerState) -> jax.Array:
        with default_settings():
            return self.peer.get_obs(state.inner)

    def info(self, state: PeerState) -> dict[str, Any]:
        return {"achievements": state.inner.achievements}

    def measures(self, info: dict[str, Any]) -> dict[str, Any]:
        known = importlib.import_module(type(self.peer).__module__).Achievement
        names = [each.name.lower() for each in sorted(known, key=lambda each: each.value)]
        return rates_and_score(names, info["achievements"])

    @property
    def _untimed(self) -> Any:
        return self.params.replace(max_timesteps=_NEVER)


def from_craftax_id(id: str, /, **params: Any) -> Env:
    """Return Craftax's game `id`. `params` are fields of its `EnvParams` or `StaticEnvParams`.

    The former are leaves, as in `"params.day_length"`. `max_timesteps` becomes `max_steps`, and is
    a truncation. `info["achievements"]` has a bool for each, and `evaluate` measures their rates.
    """
    require_known("craftax", id, _IDS)
    if "max_timesteps" in params:
        params["max_steps"] = params.pop("max_timesteps")
    own, usual = own_params(params), built(_game, id, {})
    rules, sizes = _names(usual.default_params), _names(usual.static_env_params)
    for name in params.keys() - {*rules, *sizes}:
        raise TypeError(describe_unknown(f"{id} parameter", name, [*rules, *sizes, "max_steps"]))
    peer = built(_game, id, {name: params.pop(name) for name in sizes if name in params})
    own.setdefault("max_steps", peer.default_params.max_timesteps)
    env = CraftaxEnv(peer, peer.default_params.replace(max_timesteps=None), **own)
    return env.replace(**{f"params.{name}": value for name, value in params.items()})


def _game(id: str, **sizes: Any) -> Any:
    usual = craftax.make_craftax_env_from_name(id, auto_reset=False)
    return type(usual)(usual.static_env_params.replace(**sizes)) if sizes else usual


def _names(record: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(record)]
