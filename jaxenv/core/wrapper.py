"""`Wrapper`: an `Env` made from another, and how a parameter's name reaches through a stack."""

from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.core.arrays import copied
from jaxenv.core.env import Env
from jaxenv.core.fields import canonical, is_static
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
        return env.transition(key, *copied((inner, action)))

    def observe(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.observe(copied(inner))

    def truncated(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.truncated(copied(inner))

    def action_mask(self, state: Any) -> Any:
        env, inner = self.unwrap(state)
        return env.action_mask(copied(inner))

    def info(self, state: Any) -> dict[str, Any]:
        env, inner = self.unwrap(state)
        return env.info(copied(inner))

    def render(self, state: Any) -> jax.Array:
        env, inner = self.unwrap(state)
        return env.render(copied(inner))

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
        for name in changes.keys() - {"checked"}:
            if name.rpartition(".")[2] != "env":
                _refuse_overridden(rebuilt, name)
        return rebuilt

    def _overrides(self) -> list[tuple[Env, str]]:
        """Return the inner layers' parameters that this wrapper sets for itself."""
        return []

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


def checked_values(env: Env, name: str, values: Any, leading: tuple[int, ...]) -> Any:
    """Return values that will stand in for a leaf, checked as its env would check them."""
    owner, own_name = locate(env, name)
    field = parameters(type(owner))[own_name]
    if is_static(field):
        raise ValueError(f"{name!r} cannot vary: it is static, so all episodes must share it")
    _refuse_overridden(env, name)
    values = canonical(type(owner), field, values)
    expected = jax.tree.map(lambda one: (*leading, *jnp.shape(one)), getattr(owner, own_name))
    if (found := jax.tree.map(jnp.shape, values)) != expected:
        each = "one value a lane" if leading else "one value"
        raise ValueError(f"{name!r} needs {each}: shape {expected}, not {found}")
    return values


def _refuse_overridden(env: Env, name: str) -> None:
    owner, own_name = locate(env, name)
    for layer in layers(env):
        if layer is owner:
            return
        if isinstance(layer, Wrapper) and (owner, own_name) in layer._overrides():
            raise ValueError(f"{name!r} would have no effect: {type(layer).__name__} sets it")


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
