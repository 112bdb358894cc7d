"""`Measured`: how a task reports on its episodes in its own terms."""

import abc
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.wrapper import layers
from jaxenv.specs import SpecError


class Measured(abc.ABC):
    """A second base class for an env or a wrapper that has measures of its own, beside the return.

    `Evaluation.measures` gives them, and `jaxenv train` and `jaxenv eval` print them.
    """

    @abc.abstractmethod
    def measures(self, info: dict[str, Any]) -> dict[str, Any]:
        """Return named numbers about many episodes, given the last `info` of each in a row."""


def measured_layers(env: Any) -> list[Measured]:
    return [layer for layer in layers(env)[::-1] if isinstance(layer, Measured)]


def measures(env: Any, info: dict[str, Any]) -> dict[str, jax.Array]:
    """Return those of every layer. Where two use a name, the outer one counts."""
    found = {}
    for layer in measured_layers(env):
        given, name = layer.measures(dict(info)), f"{type(layer).__name__}.measures"
        if not isinstance(given, dict):
            raise TypeError(f"{name} must return a dict, got {type(given).__name__}")
        for measure, value in given.items():
            number = jnp.asarray(value, float)
            if not isinstance(measure, str) or number.shape:
                raise SpecError(
                    f"{name} must give each name one number for all the episodes, such as their "
                    f"mean; got shape {number.shape} for {measure!r}"
                )
            found[measure] = number
    return found
