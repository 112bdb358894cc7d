"""`Wrapper`: an `Env` made from another, and how a parameter's name reaches through a stack."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.core import episode
from jaxenv.core.env import Env
from jaxenv.core.errors import describe_unknown
from jaxenv.core.params import canonicalize, cast_like, is_static
from jaxenv.core.struct import Configurable, get_part, parameters
from jaxenv.core.timestep import optional_fields_of
from jaxenv.core.tree import copy_tree
from jaxenv.core.types import Action, Key, Observation, PyTree
from jaxenv.specs import EnvSpec, SpecError
from jaxenv.specs.trees import structure


class Wrapper(Env[Any]):
    """An `Env` whose hooks forward to `env` unless overridden.

    It has no time limit of its own: `max_steps` is the innermost env's. A wrapper that keeps state
    overrides `initial`, `transition` and `unwrap`, or subclasses `wrappers.StatefulWrapper`.
    """

    env: Env

    @property  # type: ignore[misc]
    def max_steps(self) -> int | None:  # type: ignore[override]
        return self.env.max_steps

    @property
    def spec(self) -> EnvSpec:
        return self.env.spec

    def unwrap(self, state: PyTree) -> tuple[Env, PyTree]:
        """Return the wrapped env as it is in this episode, and its part of `state`."""
        return self.env, state

    def initial(self, key: Key) -> PyTree:
        return self.env.initial(key)

    def transition(
        self, key: Key, state: PyTree, action: Action
    ) -> tuple[PyTree, PyTree, ArrayLike]:
        """Return the result of the wrapped env's `transition` on its part of `state`."""
        env, inner = self.unwrap(state)
        return env.transition(key, *copy_tree((inner, action)))

    def observe(self, state: PyTree) -> Observation:
        env, inner = self.unwrap(state)
        return env.observe(copy_tree(inner))

    def truncated(self, state: PyTree) -> ArrayLike:
        env, inner = self.unwrap(state)
        return env.truncated(copy_tree(inner))

    def action_mask(self, state: PyTree) -> PyTree:
        env, inner = self.unwrap(state)
        return env.action_mask(copy_tree(inner))

    def info(self, state: PyTree) -> dict[str, PyTree]:
        env, inner = self.unwrap(state)
        return env.info(copy_tree(inner))

    def render(self, state: PyTree) -> jax.Array:
        env, inner = self.unwrap(state)
        return env.render(copy_tree(inner))

    @property
    def clamps_actions(self) -> bool:
        # A wrapper with actions of its own would not know what to make of -1.
        return self.env.clamps_actions or self.spec.action != self.env.spec.action

    def _check_hooks(self) -> None:
        super()._check_hooks()
        self.env._check_hooks()

    def _start_at(self, given: Any, key: Key) -> PyTree:
        stack = layers(self)
        usual = [structure(jax.eval_shape(episode.initial_state, layer, key)) for layer in stack]
        depth = usual.index(structure(given)) if structure(given) in usual else len(stack) - 1
        inner = episode.cast_start(stack[depth], given, key)
        if depth == 0:
            return inner
        # Not by the constructor, which would check a state as it checks parameters.
        fixed = GivenStart(stack[depth], None)
        vars(fixed)["_given"] = inner
        return episode.initial_state(self.replace(**{".".join(["env"] * depth): fixed}), key)

    def _default_hook(self, name: str, state: PyTree) -> PyTree:
        env, inner = self.unwrap(state)
        if name not in optional_fields_of(env.spec):
            return super()._default_hook(name, state)
        if type(self).unwrap is Wrapper.unwrap and type(self).initial is not Wrapper.initial:
            self._check_shares_state(name, state)
        return episode.call_optional_hook(env, name, inner)

    def _check_shares_state(self, hook: str, state: PyTree) -> None:
        if structure(state) != structure(jax.eval_shape(self.env.initial, jax.random.key(0))):
            raise SpecError(
                f"{type(self).__name__} keeps a state of its own, so it cannot forward `{hook}`; "
                "write `unwrap(self, state)`, which returns `self.env` and its part of the state"
            )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some parameters changed, in whichever layers have them.

        A name that two layers share needs a path: "self.scale" is this wrapper's, "env.scale" is
        the next one inward, and "env.env.scale" skips two layers. `checked` is set on every layer.
        """
        stack = layers(self)
        by_depth: list[dict[str, Any]] = [{} for _ in stack]
        for name, value in changes.items():
            everywhere = [(depth, name) for depth in range(len(stack))]
            for depth, own_name in (
                everywhere if name == "checked" else [_resolve_name(stack, name)]
            ):
                by_depth[depth][own_name] = value
        rebuilt: Any = None
        for layer, own in zip(stack[::-1], by_depth[::-1], strict=True):
            rebuilt = Configurable.replace(
                layer, **({} if rebuilt is None else {"env": rebuilt}) | own
            )
        for name in changes.keys() - {"checked"}:
            if _resolve_name(stack, name)[1] != "env":
                check_not_overridden(rebuilt, name)
        return rebuilt

    def _overrides(self) -> list[tuple[Env, str]]:
        """Return the inner layers' parameters that this wrapper sets for itself."""
        return []

    def _assign(self, values: dict[str, Any]) -> None:
        super()._assign(values)
        vars(self)["checked"] = self.checked or self.env.checked


class GivenStart(Wrapper):
    """An env whose `initial` returns a given state.

    `start_at` puts it beneath a stack of wrappers, which then each add their own part as usual.
    """

    _given: Any

    def initial(self, key: Key) -> PyTree:
        return self._given


def layers(env: Env) -> list[Env]:
    """Return the wrappers from the outside in, and then the innermost env."""
    return [env, *layers(env.env)] if isinstance(env, Wrapper) else [env]


def has_physics(env: Env) -> bool:
    """Return whether the innermost env runs on a back end, which its `backend` chooses."""
    return hasattr(layers(env)[-1], "backend")


def locate(env: Env, name: str) -> tuple[Env, str]:
    """Return the layer that has the parameter `name`, and the parameter's name there."""
    stack = layers(env)
    depth, own_name = _resolve_name(stack, name)
    return stack[depth], own_name


def check_not_overridden(env: Env, name: str) -> None:
    """Raise `ValueError` if a wrapper sets the parameter `name` itself, as `Randomize` does."""
    owner, own_name = locate(env, name)
    for layer in layers(env):
        if layer is owner:
            return
        for other, set_name in layer._overrides() if isinstance(layer, Wrapper) else []:
            if other is owner and f"{own_name}.".startswith(f"{set_name}."):
                raise ValueError(f"{name!r} would have no effect: {type(layer).__name__} sets it")


def validate_parameter(env: Env, name: str, values: Any, leading: tuple[int, ...]) -> PyTree:
    """Return values that will stand in for a leaf, checked as its env would check them."""
    current: Any
    current, own_name = locate(env, name)
    for step in own_name.split("."):
        holder, current = current, get_part(current, step)
        field = parameters(type(holder))[step] if isinstance(holder, Configurable) else None
        if field and is_static(field):
            raise ValueError(f"{name!r} cannot vary: it is static, so all episodes must share it")
    check_not_overridden(env, name)
    if current is None and values is not None:
        raise ValueError(f"{name!r} cannot vary while it is None: give the env one value first")
    if leading and isinstance(values, list) and _are_trees_like(current, values):
        values = _stack_lanes(name, values)
    values = (
        canonicalize(type(holder), field, values)
        if field
        else cast_like(repr(name), current, values)
    )
    expected = jax.tree.map(lambda one: (*leading, *jnp.shape(one)), current)
    found = jax.tree.map(jnp.shape, values)
    if jax.tree.flatten(found) != jax.tree.flatten(expected):
        each = "one value a lane" if leading else "one value"
        raise ValueError(f"{name!r} needs {each}: shape {expected}, not {found}")
    return values


def _resolve_name(stack: list[Env], name: str) -> tuple[int, str]:
    """Return the depth of the layer that a name means, and the rest of the name."""
    path: list[str] = []
    bare, *parts = name.split(".")
    while parts and (bare == "self" or (bare == "env" and path.count("env") < len(stack) - 1)):
        path, (bare, *parts) = [*path, bare], parts
    names = [parameters(type(layer)) for layer in stack]
    depths = [depth for depth in range(path.count("env"), len(stack)) if bare in names[depth]]
    if not depths:
        known = {known for layer in names for known in layer}
        raise TypeError(describe_unknown(f"{type(stack[0]).__name__} parameter", bare, known))
    if len(depths) > 1 and not path and bare != "env":
        paths = [f"{'.'.join(['env'] * depth) or 'self'}.{name}" for depth in depths]
        raise ValueError(f"the parameter {name!r} is ambiguous; write one of {paths}")
    return depths[0], ".".join([bare, *parts])


def _are_trees_like(tree: PyTree, values: list[Any]) -> bool:
    has_parts = not jax.tree_util.treedef_is_leaf(structure(tree))
    return has_parts and set(map(structure, values)) == {structure(tree)}


def _stack_lanes(name: str, trees: list[Any]) -> PyTree:
    def stack(path: Any, *parts: Any) -> Any:
        if len(shapes := {jnp.shape(part) for part in parts}) > 1:
            at = name + jax.tree_util.keystr(path)
            raise ValueError(f"{at!r} must have one shape in all lanes, got {sorted(shapes)}")
        return jnp.asarray(parts)

    return jax.tree.map_with_path(stack, *trees)
