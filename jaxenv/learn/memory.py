"""Recurrent cores, and how a network with one steps through time.

A memory is always one vector, whatever the core. In a game of turns each player has its own.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxenv.core.tree import select
from jaxenv.learn.flax_modules import UserModule, as_user_module, call_user_module
from jaxenv.learn.layers import dense, uniform_init
from jaxenv.learn.recurrence import discounted_sums, episode_starts

GRU, MIN_GRU = "gru", "mingru"
# A minGRU's units begin by remembering for spans between these numbers of steps.
_SPANS = 2, 64


class Recurrent(nn.Module):
    """The methods that `remember` and `unroll` call. A subclass's `setup` makes the `cell`."""

    def remember(self, memory: jax.Array, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the next memory, and the features joined with the core's output."""
        memory, output = self.cell(memory, features)
        return memory, jnp.concatenate([features, output], axis=-1)

    def _gates(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.cell.gates(features)

    @nn.nowrap
    def _at_first_step(self, features: jax.Array) -> jax.Array:
        if (first := first_memory(self.memory_size, self.core)) is None:
            return features
        memory = jnp.broadcast_to(first, (*features.shape[:-1], len(first)))
        return self.remember(memory, features)[1]


def as_core(core: Any) -> UserModule | str:
    """Return the name of a built-in core, or else the user's cell."""
    if isinstance(core, str) and ":" not in core:
        if (name := core.strip().lower()) not in (GRU, MIN_GRU):
            raise ValueError(f"core must be {GRU}, {MIN_GRU} or package.module:Name, got {core!r}")
        return name
    return as_user_module(core, "core") or GRU


def has_memory(memory_size: int, core: Any) -> bool:
    is_built_in = isinstance(as_core(core), str)
    if is_built_in and core is not None and not memory_size:
        raise ValueError(f"the core {core} needs a width; set memory_size")
    return bool(memory_size) or not is_built_in


def make_cell(memory_size: int, core: Any) -> nn.Module:
    """Return a module from a memory and features to the next memory and an output."""
    if not isinstance(core := as_core(core), str):
        return _UserCell(core, name="core")
    if core == MIN_GRU:
        return _MinGRU(memory_size, name="core")
    init = uniform_init(1)
    return nn.GRUCell(memory_size, kernel_init=init, recurrent_kernel_init=init, name="core")


def first_memory(memory_size: int, core: Any, owners: int | None = None) -> jax.Array | None:
    """Return the memory at an episode's start: one, or one for each of so many `owners`."""
    if not isinstance(core := as_core(core), str):
        first = ravel_pytree(core.initial_carry())[0].astype(jnp.float32)
    elif memory_size:
        first = jnp.zeros(memory_size, jnp.float32)
    else:
        return None
    return first if owners is None else jnp.broadcast_to(first, (owners, len(first)))


def remember(
    network: Any, memory: Any, features: jax.Array, player: Any = None
) -> tuple[Any, jax.Array]:
    """Return the next memory of a `Network`, and the features joined with its core's output."""
    if memory is None:
        return None, features
    if player is None:
        return network(memory, features, method="remember")
    moves = _who_moves(player, memory)
    own, features = network(jnp.where(moves, memory, 0).sum(-2), features, method="remember")
    return jnp.where(moves, own[..., None, :], memory), features


def unroll(
    network: Any, memory: Any, features: jax.Array, done: jax.Array, player: Any = None
) -> tuple[Any, jax.Array]:
    """Return what `remember` does at each step, forgetting all wherever an episode is `done`."""
    if memory is None:
        return None, features
    if as_core(network.module.core) == MIN_GRU:
        return _unroll_in_parallel(network, memory, features, done, player)
    first: Any = first_memory(network.module.memory_size, network.module.core)

    def step(memory: jax.Array, inputs: tuple[Any, ...]) -> tuple[jax.Array, Any]:
        features, player, done = inputs
        memory, features = remember(network, memory, features, player)
        return select(done, jnp.broadcast_to(first, memory.shape), memory), (memory, features)

    return jax.lax.scan(step, memory, (features, player, done))[1]


def _unroll_in_parallel(
    network: Any, memory: jax.Array, features: jax.Array, done: jax.Array, player: Any
) -> tuple[jax.Array, jax.Array]:
    kept, added = network(features, method="_gates")
    if player is not None:
        moves = _who_moves(player, memory)
        kept, added = (
            jnp.where(moves, kept[..., None, :], 1),
            jnp.where(moves, added[..., None, :], 0),
        )
    memories = discounted_sums(added, kept, episode_starts(done), memory)
    output = memories if player is None else jnp.where(moves, memories, 0).sum(-2)
    return memories, jnp.concatenate([features, output], axis=-1)


def _who_moves(player: jax.Array, memory: jax.Array) -> jax.Array:
    return jax.nn.one_hot(player, memory.shape[-2], dtype=bool)[..., None]


class _MinGRU(nn.Module):
    """A GRU whose gates see only the input (Feng et al., 2024), so that its memory is linear."""

    size: int

    def __call__(self, memory: jax.Array, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        kept, added = self.gates(features)
        return (kept * memory + added,) * 2

    @nn.compact
    def gates(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the share of the memory that is kept, and what is added to it."""
        gate, candidate = jnp.split(dense(2 * self.size, 1)(features), 2, axis=-1)
        spans = jnp.geomspace(*_SPANS, self.size, dtype=jnp.float32)
        written = nn.sigmoid(gate - jnp.broadcast_to(jnp.log(spans - 1), gate.shape))
        return 1 - written, written * candidate


class _UserCell(nn.Module):
    """A user's recurrent cell, with its carry, such as an LSTM's pair, laid out as one vector."""

    own: UserModule

    @nn.compact
    def __call__(self, memory: jax.Array, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        leading, (first, unravel) = features.shape[:-1], ravel_pytree(self.own.initial_carry())
        for _ in leading:
            unravel = jax.vmap(unravel)
        carry = unravel(memory.astype(first.dtype))
        carry, output = call_user_module(self, self.own, leading, carry, features)
        parts = [part.reshape(*leading, -1).astype(jnp.float32) for part in jax.tree.leaves(carry)]
        return jnp.concatenate(parts, axis=-1), output.astype(jnp.float32)
