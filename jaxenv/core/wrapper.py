"""`Wrapper`: an `Env` made from another, and how a parameter's name reaches through a stack."""

from typing import Any, Self

import jax

from jaxenv.core import episode
from jaxenv.core.arrays import copied
from jaxenv.core.env import Env
from jaxenv.core.names import unknown
from jaxenv.core.pytree import Configurable, parameters
from jaxenv.specs import EnvSpec


class Wrapper(Env[Any]):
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

    @property
    def clamps_actions(self) -> bool:
        # A wrapper with actions of its own would not know what to make of -1.
        return self.env.clamps_actions or self.spec.action != self.env.spec.action

    def _check_hooks(self) -> None:
        super()._check_hooks()
        self.env._check_hooks()

    def _unwritten(self, hook: str, state: Any) -> Any:
        env, inner = self.unwrap(state)
        if type(self).unwrap is Wrapper.unwrap and type(self).initial is not Wrapper.initial:
            found = episode.states_within(env, inner)
            inner = found[0] if len(found) == 1 else inner
        result = episode.declared(env, hook, inner)
        return super()._unwritten(hook, state) if result is None else result

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some parameters changed, in whichever layers have them.

        A name that two layers share needs a path: "self.scale" is this wrapper's, "env.scale" is
        the next one inward, and "env.env.scale" skips two layers. `checked` is set on every layer.
        """
        stack = layers(self)
        by_depth: list[dict[str, Any]] = [{} for _ in stack]
        for name, value in changes.items():
            everywhere = [(depth, name) for depth in range(len(stack))]
            for depth, own_name in everywhere if name == "checked" else [_place(stack, name)]:
                by_depth[depth][own_name] = value
        rebuilt: Any = None
        for layer, own in zip(stack[::-1], by_depth[::-1], strict=True):
            rebuilt = Configurable.replace(
                layer, **({} if rebuilt is None else {"env": rebuilt}) | own
            )
        for name in changes.keys() - {"checked"}:
            if _place(stack, name)[1] != "env":
                refuse_overridden(rebuilt, name)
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
    depth, own_name = _place(stack, name)
    return stack[depth], own_name


def refuse_overridden(env: Env, name: str) -> None:
    owner, own_name = locate(env, name)
    for layer in layers(env):
        if layer is owner:
            return
        for other, set_name in layer._overrides() if isinstance(layer, Wrapper) else []:
            if other is owner and f"{own_name}.".startswith(f"{set_name}."):
                raise ValueError(f"{name!r} would have no effect: {type(layer).__name__} sets it")


def _place(stack: list[Env], name: str) -> tuple[int, str]:
    """Return the depth of the layer that a name means, and the rest of the name."""
    path: list[str] = []
    bare, *parts = name.split(".")
    while parts and (bare == "self" or (bare == "env" and path.count("env") < len(stack) - 1)):
        path, (bare, *parts) = [*path, bare], parts
    names = [parameters(type(layer)) for layer in stack]
    depths = [depth for depth in range(path.count("env"), len(stack)) if bare in names[depth]]
    if not depths:
        known = {known for layer in names for known in layer}
        raise TypeError(unknown(f"{type(stack[0]).__name__} parameter", bare, known))
    if len(depths) > 1 and not path and bare != "env":
        paths = [f"{'.'.join(['env'] * depth) or 'self'}.{name}" for depth in depths]
        raise ValueError(f"the parameter {name!r} is ambiguous; write one of {paths}")
    return depths[0], ".".join([bare, *parts])
