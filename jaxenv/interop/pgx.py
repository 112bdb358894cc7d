"""Pgx's games as `Env`s."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.env import Env
from jaxenv.core.extras import require
from jaxenv.interop.peers import PeerEnv, PeerState, built, require_known, reset_shapes
from jaxenv.interop.values import unbounded
from jaxenv.specs import Box, Discrete, EnvSpec

pgx = require("pgx", "pgx")

# The steps on which Pgx stops a game that is still going on, and reports a termination.
_HIDDEN_LIMITS = {
    "animal_shogi": 256,
    "chess": 512,
    "gardner_chess": 256,
    "minatar-freeway": 2501,
    "shogi": 512,
}


class PgxEnv(PeerEnv):
    """A Pgx game. A masked action ends it with a penalty, as in Pgx.

    With several players, the observation and the mask belong to `info["current_player"]`, and the
    reward has one entry for each player.
    """

    @property
    def spec(self) -> EnvSpec:
        return _spec(self.peer)

    def begin(self, key: jax.Array) -> PeerState:
        return self._kept(self.peer.init(key))

    def advance(self, key: jax.Array, inner: Any, action: Any) -> tuple[PeerState, Any, Any]:
        after = self.peer.step(inner, action, key)
        timed_out = jnp.zeros((), bool)
        if self.peer.id in _HIDDEN_LIMITS:
            undecided = self.peer.num_players == 1 or jnp.all(after.rewards == 0)
            timed_out = undecided & (after._step_count >= _HIDDEN_LIMITS[self.peer.id])
        state = self._kept(after)._replace(truncated=after.truncated | timed_out)
        return state, after.rewards, after.terminated & ~timed_out

    def observe(self, state: PeerState) -> jax.Array:
        return state.inner.observation

    def action_mask(self, state: PeerState) -> jax.Array:
        return state.inner.legal_action_mask

    def _kept(self, inner: Any) -> PeerState:
        info = {"current_player": inner.current_player} if self.peer.num_players > 1 else {}
        return PeerState(inner, None, info)


def from_pgx(env: Any) -> Env:
    """Return a Pgx game as an `Env`."""
    return PgxEnv(env, max_steps=_HIDDEN_LIMITS.get(env.id))


def from_pgx_id(id: str, /, **params: Any) -> Env:
    """Return `pgx.make(id)`. Its only parameters are `max_steps` and `checked`."""
    require_known("Pgx", id, pgx.available_envs())
    return from_pgx(built(pgx.make, id, {})).replace(**params)


@functools.lru_cache(maxsize=64)
def _spec(peer: Any) -> EnvSpec:
    state, players = reset_shapes(peer.init), peer.num_players
    reward = Box(-np.inf, np.inf, (players,) if players > 1 else ())
    return EnvSpec(unbounded(state.observation), Discrete(len(state.legal_action_mask)), reward)
