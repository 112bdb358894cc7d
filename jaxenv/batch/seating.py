"""Several policies in one task, each in a seat of its own."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.batch.policies import Policy, act
from jaxenv.core.arrays import select
from jaxenv.core.timestep import TimeStep
from jaxenv.specs import EnvSpec
from jaxenv.specs.membership import cast


class Seating:
    """A policy with memory, in whose lane i policy k has the seat `(k + shifts[i]) % seats`."""

    def __init__(self, policies: Sequence[Policy], spec: EnvSpec, shifts: jax.Array) -> None:
        seats = spec.players or spec.agents
        if seats is None:
            raise TypeError("several policies need a spec with `players` or `agents`; pass one")
        if len(policies) != seats or not all(map(callable, policies)):
            raise ValueError(
                f"expected a policy for each of {seats} seats, got {len(policies)} items"
            )
        self.policies, self.spec = policies, spec
        self.seats = [(shifts + number) % seats for number in range(seats)]

    def first_memory(self, memory: Any) -> tuple[Any, ...]:
        """Return each policy's memory: the one given, or else any that it has as an attribute."""
        if memory is None:
            return tuple(getattr(policy, "memory", None) for policy in self.policies)
        if not isinstance(memory, list | tuple) or len(memory) != len(self.policies):
            raise ValueError("with several policies, `memory` must be a list with one for each")
        return tuple(memory)

    def __call__(self, key: jax.Array, timestep: TimeStep, memories: Any) -> tuple[Any, Any]:
        spec, joint, remembered = specs.batched(self.spec.action, len(timestep.done)), None, []
        keys = jax.random.split(key, len(self.policies))
        for policy, own_key, seat, memory in zip(
            self.policies, keys, self.seats, memories, strict=True
        ):
            action, after = act(policy, own_key, timestep, memory)
            action = cast(spec, action, "action")
            if self.spec.players:
                is_own = timestep.player == seat
                after = select(is_own, after, memory)  # It never recalls what another saw.
            else:
                is_own = jax.nn.one_hot(seat, len(self.policies), dtype=bool)
            joint = action if joint is None else select(is_own, action, joint)
            remembered.append(after)
        return joint, tuple(remembered)

    def by_policy(self, returns: Any) -> Any:
        """Return the returns of each lane's seats in the order of the policies."""

        def reordered(part: jax.Array) -> jax.Array:
            if part.shape[1:2] != (len(self.seats),):  # The agents share it.
                return part
            return jax.vmap(lambda own, seats: own[seats])(part, jnp.stack(self.seats, axis=1))

        return jax.tree.map(reordered, returns)
