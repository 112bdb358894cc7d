"""Saying where two specs differ."""

import jax

from jaxenv.specs.leaves import Spec
from jaxenv.specs.trees import structure


def differences(expected: Spec, found: Spec, path: str) -> list[str]:
    """Return a phrase for each leaf that differs, beginning with its path below `path`."""
    ours, theirs = (
        {
            path + jax.tree_util.keystr(steps): leaf
            for steps, leaf in jax.tree.leaves_with_path(spec)
        }
        for spec in (expected, found)
    )
    phrases = [
        f"{name}: expected {ours.get(name, 'nothing')}, got {theirs.get(name, 'nothing')}"
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]
    if not phrases and structure(expected) != structure(found):
        return [f"{path}: expected the tree {structure(expected)}, got {structure(found)}"]
    return phrases
