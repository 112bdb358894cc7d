"""What the wrappers that keep a state of their own share."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.arrays import nearest
from jaxenv.core.env import Env
from jaxenv.core.wrapper import Wrapper, layers


class Layered(NamedTuple):
    """The wrapped env's state, and what the wrapper keeps beside it."""

    inner: Any
    kept: Any


class Remembering(Wrapper):
    def unwrap(self, state: Layered) -> tuple[Env, Any]:
        return self.env, state.inner

    def transition(self, key: jax.Array, state: Layered, action: Any) -> tuple[Layered, Any, Any]:
        inner, reward, terminated = super().transition(key, state, action)
        return Layered(inner, state.kept), reward, terminated


def refuse_around(outer: Wrapper, kind: type[Env], reason: str) -> None:
    if any(isinstance(layer, kind) for layer in layers(outer.env)):
        raise ValueError(f"{type(outer).__name__} cannot wrap {kind.__name__}: {reason}")


def for_each_player(env: Env, tree: Any) -> Any:
    """Return a copy of `tree` for each player, so that none is shown what another saw or did."""
    if (players := env.spec.players) is None:
        return tree
    return jax.tree.map(lambda part: jnp.broadcast_to(part, (players, *part.shape)), tree)


def players_own(copies: Any, player: jax.Array | None) -> Any:
    return copies if player is None else jax.tree.map(lambda rows: nearest(rows, player), copies)


def with_players_own(copies: Any, player: jax.Array | None, own: Any) -> Any:
    if player is None:
        return own
    return jax.tree.map(lambda rows, row: rows.at[player].set(row), copies, own)
