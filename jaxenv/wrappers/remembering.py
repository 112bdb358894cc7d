"""What the wrappers that keep a state of their own share."""

from typing import Any, NamedTuple

from jaxenv.core.env import Env
from jaxenv.core.wrapper import Wrapper, layers


class Layered(NamedTuple):
    """The wrapped env's state, and what the wrapper keeps beside it."""

    inner: Any
    kept: Any


class Remembering(Wrapper):
    def unwrap(self, state: Layered) -> tuple[Env, Any]:
        return self.env, state.inner


def refuse_around(outer: Wrapper, kind: type[Env], reason: str) -> None:
    if any(isinstance(layer, kind) for layer in layers(outer.env)):
        raise ValueError(f"{type(outer).__name__} cannot wrap {kind.__name__}: {reason}")
