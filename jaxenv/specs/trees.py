"""Walking a spec tree, alone or beside a value, with errors that name the path."""

import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from jaxenv.specs.leaves import Box, Leaf, Spec, SpecError, with_shape


def leaves(spec: Spec) -> list[Leaf]:
    """Return the leaves in tree order, refusing anything that is not a spec."""
    found = jax.tree.leaves_with_path(spec)
    for path, leaf in found:
        if not isinstance(leaf, Leaf):
            raise SpecError(
                f"spec{jax.tree_util.keystr(path)}: expected a Box, Discrete or MultiDiscrete, "
                f"got {reprlib.repr(leaf)}"
            )
    return [leaf for _, leaf in found]


def structure(tree: Any) -> Any:
    """Return `jax.tree.structure`, whose own annotation type checkers cannot follow."""
    return jax.tree.structure(tree)


def filled(spec: Spec, parts: Iterable[Any]) -> Any:
    """Return the spec's tree with `parts` in place of its leaves."""
    return structure(spec).unflatten(parts)


def paired(spec: Spec, value: Any, path: str) -> list[tuple[str, Leaf, Any]]:
    """Return the path, the spec leaf and the part of `value` for each leaf, in tree order."""
    if isinstance(spec, Leaf):
        return [(path, spec, value)]
    node: Any
    children, node = jax.tree.flatten_with_path(spec, is_leaf=lambda child: child is not spec)
    if jax.tree_util.treedef_is_leaf(node) and children:
        raise SpecError(f"{path}: its spec must be a Box, Discrete or MultiDiscrete, not {spec!r}")
    try:
        parts = node.flatten_up_to(value)
    except (ValueError, TypeError):
        raise SpecError(f"{path}: expected {_outline(spec)}, got {_outline(value)}") from None
    return [
        pair
        for (step, child), part in zip(children, parts, strict=True)
        for pair in paired(child, part, path + jax.tree_util.keystr(step))
    ]


def map_paired(function: Callable[[str, Leaf, Any], Any], spec: Spec, value: Any, path: str) -> Any:
    """Return the tree of `function(path, leaf, part)`."""
    return filled(spec, [function(*pair) for pair in paired(spec, value, path)])


def batched(spec: Spec, n: int) -> Spec:
    """Return the spec with a leading axis of length `n` on every leaf."""
    grown = [with_shape(leaf, (n, *leaf.shape)) for leaf in leaves(spec)]
    return filled(spec, grown)


def struct(spec: Spec) -> Any:
    """Return a `jax.ShapeDtypeStruct` for each leaf of `spec`, for ahead-of-time compilation."""
    structs = [jax.ShapeDtypeStruct(leaf.shape, dtype_of(leaf)) for leaf in leaves(spec)]
    return filled(spec, structs)


def unbounded(shapes: Any) -> Spec:
    """Return the widest boxes for a tree of things that have a shape and a dtype."""
    return jax.tree.map(lambda x: Box(-np.inf, np.inf, x.shape, x.dtype), shapes)


def dtype_of(leaf: Leaf) -> np.dtype:
    """Return the dtype of the leaf's arrays, which has 32 bits at most unless x64 is on."""
    return np.dtype(jax.dtypes.canonicalize_dtype(leaf.dtype))


def _outline(node: Any) -> str:
    if isinstance(node, dict):
        return f"a {type(node).__name__} with keys {list(node)}"
    if isinstance(node, tuple | list):
        return f"a {type(node).__name__} of {getattr(node, '_fields', len(node))}"
    if hasattr(node, "shape"):
        return f"an array of shape {node.shape}"
    return reprlib.repr(node)
