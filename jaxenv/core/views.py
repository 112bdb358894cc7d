"""`View`: all that is seen of one state, which results hold twice: now, and after the step."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.core.arrays import select
from jaxenv.core.pytree import Record
from jaxenv.specs import Box, Discrete, EnvSpec
from jaxenv.specs.masks import mask_spec

DECLARED = "player", "alive", "global_state"
"""The parts that exist only where a spec declares them. Each has a hook of its name."""

DECLARING = {
    "player": "players=<how many>",
    "alive": "mortal=True",
    "global_state": "global_state=<its spec>",
}
"""What to pass to a spec to have each."""

UNDECLARING = {
    "player": "players=None",
    "alive": "mortal=False",
    "global_state": "global_state=None",
}
"""What to pass to a spec's `replace` to be rid of each."""


class View(Record):
    """A `TimeStep` has these fields plain and after "final_", a `Trajectory` after "next_"."""

    observation: Any
    action_mask: Any = None
    player: Any = None
    alive: Any = None
    global_state: Any = None

    @classmethod
    def of(cls, record: Any, prefix: str = "") -> Self:
        return cls(*(getattr(record, prefix + part.name) for part in dataclasses.fields(cls)))

    def named(self, prefix: str = "") -> dict[str, Any]:
        """Return the parts as keyword arguments for a `TimeStep` or a `Trajectory`."""
        return {prefix + part.name: getattr(self, part.name) for part in dataclasses.fields(self)}

    def extras(self) -> dict[str, Any]:
        """Return by name those of the `DECLARED` parts that it has."""
        return {name: part for name in DECLARED if (part := getattr(self, name)) is not None}


def view_spec(spec: EnvSpec, *, masked: bool = False) -> View:
    """Return the spec of each part, for one lane."""
    return View(
        observation=spec.observation,
        action_mask=mask_spec(spec.action) if masked else None,
        player=None if spec.players is None else Discrete(spec.players),
        alive=Box(0, 1, (spec.agents or 1,), bool) if spec.mortal else None,
        global_state=spec.global_state,
    )


def declared_names(spec: EnvSpec) -> list[str]:
    parts = view_spec(spec)
    return [name for name in DECLARED if getattr(parts, name) is not None]


def open_to_the_dead(mask: Any, alive: jax.Array | None) -> Any:
    """Return a mask that allows a dead agent anything, as its action is ignored."""
    return mask if alive is None else select(alive, mask, jax.tree.map(jnp.ones_like, mask))
