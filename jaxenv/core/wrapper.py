"""`Wrapper`: an `Env` made from another, and how a parameter's name reaches through a stack."""

from typing import Any, Self

import jax

from jaxenv.core.env import Env
from jaxenv.core.names import unknown
from jaxenv.core.pytree import Configurable, parameters
from jaxenv.specs import EnvSpec


class Wrapper(Env):
    """An `Env` whose hooks forward to `env` unless overridden.

    It has no time limit of its own: `max_steps` is the innermost env's. A wrapper that keeps state
    overrides `initial`, `transition` and `unwrap`, and the other hooks then forward correctly.
    """

    env: Env

    @property  # type: ignore[misc]
    def max_steps(self) -> int | None:  # type: ignore[override]
        return self.env.max_steps

    @property
    def spec(self) -> EnvSpec:
        return self.env.spec

    def unwrap(self, state: Any) -> tuple[Env, Any]:
        """Return the wrapped env as it is in this episode, and its part of `state`."""
        return self.env, state

    def initial(self, key: jax.Array) -> Any:
        return self.env.initial(key)

    def transition(self, key: jax.Array, state: Any, action: Any) -> tuple[Any, Any, Any]:
        """Return the result of the wrapped env's `transition` on its part of `state`."""
        env, inner = self.unwrap(state)
        return env.transition(key, inner, action)

    def observe(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.observe(inner)

    def truncated(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.truncated(inner)

    def action_mask(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.action_mask(inner)

    def info(self, state: Any) -> dict[str, Any]:
        env, inner = self.unwrap(state)
        return env.info(inner)

    def render(self, state: Any) -> jax.Array:
        env, inner = self.unwrap(state)
        return env.render(inner)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some parameters changed, in whichever layers have them.

        A name that two layers share needs a path: "self.scale" is this wrapper's, "env.scale" is
        the next one inward, and "env.env.scale" skips two layers. `checked` is set on every layer.
        """
        stack = layers(self)
        by_depth: list[dict[str, Any]] = [{} for _ in stack]
        for name, value in changes.items():
            for depth in range(len(stack)) if name == "checked" else [_depth(stack, name)]:
                by_depth[depth][name.rpartition(".")[2]] = value
        rebuilt: Any = None
        for layer, own in zip(stack[::-1], by_depth[::-1], strict=True):
            rebuilt = Configurable.replace(
                layer, **({} if rebuilt is None else {"env": rebuilt}) | own
            )
        return rebuilt

    def _assign(self, values: dict[str, Any]) -> None:
        super()._assign(values)
        vars(self)["checked"] = self.checked or self.env.checked


def layers(env: Env) -> list[Env]:
    """Return the wrappers from the outside in, and then the innermost env."""
    return [env, *layers(env.env)] if isinstance(env, Wrapper) else [env]


def locate(env: Env, name: str) -> tuple[Env, str]:
    """Return the layer that has the parameter `name`, and the parameter's name there."""
    stack = layers(env)
    return stack[_depth(stack, name)], name.rpartition(".")[2]


def _depth(stack: list[Env], name: str) -> int:
    *path, bare = name.split(".")
    names = [parameters(type(layer)) for layer in stack]
    depths = [depth for depth in range(path.count("env"), len(stack)) if bare in names[depth]]
    if not depths or set(path) - {"self", "env"}:
        known = {known for layer in names for known in layer}
        raise TypeError(unknown(f"{type(stack[0]).__name__} parameter", name, known))
    if len(depths) > 1 and not path and bare != "env":
        paths = [f"{'.'.join(['env'] * depth) or 'self'}.{bare}" for depth in depths]
        raise ValueError(f"the parameter {name!r} is ambiguous; write one of {paths}")
    return depths[0]
