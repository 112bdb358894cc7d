"""Saying where two specs differ."""

from collections.abc import Callable
from typing import Any

import jax

from jaxenv.specs.leaves import Spec


def differing(
    first: Spec, second: Spec, path: str, essence: Callable[[Any], Any] = lambda leaf: leaf
) -> list[tuple[str, Any, Any]]:
    """Return the path and both leaves wherever their `essence` differs, or one is "nothing"."""
    ours, theirs = (
        {path + jax.tree_util.keystr(at): leaf for at, leaf in jax.tree.leaves_with_path(spec)}
        for spec in (first, second)
    )
    pairs = ((at, ours.get(at, "nothing"), theirs.get(at, "nothing")) for at in ours | theirs)
    return [(at, one, other) for at, one, other in pairs if essence(one) != essence(other)]
