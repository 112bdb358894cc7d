"""An action spec in the only form that the ns3gym client sends correctly: one level of vectors."""

from typing import Any

import jax
import numpy as np

from jaxenv.interop.ns3gym.spaces import from_data, vector
from jaxenv.interop.ns3gym.wire import Node
from jaxenv.specs import Box, Discrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import filled, leaves


class FlatActions:
    """Each `Box` becomes a vector, and each choice a `Discrete` of its own.

    Attributes:
        spec: The only part; or, for a dict, the parts by their dotted paths; or else a tuple.
    """

    def __init__(self, spec: Spec) -> None:
        named = [
            (jax.tree_util.keystr(path, simple=True, separator=".") + suffix, part)
            for path, leaf in jax.tree.leaves_with_path(spec)
            for suffix, part in _parts(leaf)
        ]
        self._original, self._names = spec, [name for name, _ in named]
        self.spec: Spec = tuple(part for _, part in named)
        if isinstance(spec, dict):
            self.spec = dict(named)
            if len(self.spec) < len(named):
                raise SpecError(f"two parts of the action have the same dotted path: {self._names}")
        elif isinstance(spec, Box) or (isinstance(spec, Discrete) and not spec.shape):
            self.spec = self.spec[0]

    def read(self, datum: Node | None) -> Any:
        """Return a datum of the flat spec as an action of the original one."""
        flat = from_data(self.spec, datum, "action")
        parts = iter(
            [flat[n] for n in self._names] if isinstance(flat, dict) else jax.tree.leaves(flat)
        )
        arrays = [
            np.reshape([next(parts) for _ in _parts(leaf)], leaf.shape)
            for leaf in leaves(self._original)
        ]
        return filled(self._original, arrays)


def _parts(leaf: Leaf) -> list[tuple[str, Leaf]]:
    if isinstance(leaf, Box):
        return [("", vector(leaf))]
    sizes = np.broadcast_to(leaf.bounds[1] + 1, leaf.shape)
    return [("".join(f".{i}" for i in index), Discrete(n)) for index, n in np.ndenumerate(sizes)]
