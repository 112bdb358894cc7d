"""Dotted names, such as "level.walls", which reach into a parameter that is a pytree."""

import abc
from typing import Any, Self

import jax

from jaxenv.core import fields
from jaxenv.core.names import unknown


class Checked:
    """A node that names its own parts, and checks them when they are replaced."""

    @abc.abstractmethod
    def _named_parts(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def replace(self, **changes: Any) -> Self: ...


def part_of(node: Any, name: str) -> Any:
    """Return the child that has this attribute name, dict key or index."""
    if name in (children := _children(node)):
        return children[name]
    if not children:
        raise TypeError(f"a dotted name cannot reach {name!r} in a value that has no parts")
    raise TypeError(unknown(f"part of a {type(node).__name__}", name, children))


def with_parts(node: Any, changes: dict[str, Any], path: str) -> dict[str, Any]:
    """Return the children of `node` that these names reach, as they become."""
    changed = {}
    for head in dict.fromkeys(name.partition(".")[0] for name in changes):
        child, at = part_of(node, head), f"{path}.{head}"
        if head in changes:
            child = fields.cast_like(at, child, changes[head])
        inside = {
            name.removeprefix(f"{head}."): value
            for name, value in changes.items()
            if name.startswith(f"{head}.")
        }
        changed[head] = _rebuilt(child, inside, at) if inside else child
    return changed


def _rebuilt(node: Any, changes: dict[str, Any], path: str) -> Any:
    if isinstance(node, Checked):
        return node.replace(**changes)
    children = _children(node) | with_parts(node, changes, path)
    outline: Any = jax.tree.structure(node, is_leaf=lambda child: child is not node)
    return outline.unflatten(children.values())


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, Checked):
        return node._named_parts()
    found = jax.tree.leaves_with_path(node, is_leaf=lambda child: child is not node)
    return {jax.tree_util.keystr(path, simple=True): child for path, child in found if path}
