"""JaxMARL's dicts of agents as arrays with a row for each, padded where the agents differ."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import specs
from jaxenv.specs import Box, Discrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import structure


def teams(names: Sequence[str]) -> dict[str, int]:
    """Return the head counts of names like "prey_0", unless they are mixed or all "agent_i"."""
    kinds = [str(name).rpartition("_")[0] for name in names]
    counts = {kind: len(list(group)) for kind, group in itertools.groupby(kinds)}
    is_plain = counts.keys() == {"agent"} or "" in counts
    return {} if is_plain or sum(counts.values()) != len(names) else counts


def stacked(names: Sequence[str], values: Any, what: str) -> Any:
    """Return the agents' values as rows. Vectors are padded at their ends with zeros."""
    if not (isinstance(values, Mapping) and values.keys() >= set(names)):
        raise SpecError(f"expected the {what} in a dict with an entry for each of {list(names)}")
    each = [values[name] for name in names]
    if len(set(map(structure, each))) > 1:
        raise SpecError(f"the agents' {what} differ in structure, so they cannot be stacked")

    def stack(*parts: Any) -> jax.Array:
        shape = _common_shape([jnp.shape(part) for part in parts], what)
        return jnp.stack([_padded(jnp.asarray(part), shape, jnp) for part in parts])

    return jax.tree.map(stack, *each)


def joint_spec(each: Sequence[Spec]) -> Spec:
    """Return the spec of all agents' actions, with as many choices or numbers as any one has."""
    if len(set(map(structure, each))) == 1 and all(spec == each[0] for spec in each):
        return specs.batched(each[0], len(each))
    if all(isinstance(spec, Discrete) for spec in each):
        return Discrete(max(spec.n for spec in each), (len(each),))
    if not all(isinstance(spec, Box) and spec.dtype == each[0].dtype for spec in each):
        raise SpecError(f"the agents' actions differ in kind, so they cannot be stacked: {each}")
    shape = _common_shape([box.shape for box in each], "actions")
    # Padding of no width would leave a learner nothing to rescale, so it repeats the last bounds.
    bounds = [[_padded(bound, shape, np, "edge") for bound in (b.low, b.high)] for b in each]
    low, high = np.stack(bounds, axis=1)
    return Box(low, high, dtype=each[0].dtype)


def own_action(spec: Spec, row: Any) -> Any:
    """Return one agent's action without its padding. A choice that it lacks becomes its last."""

    def own(leaf: Leaf, part: jax.Array) -> jax.Array:
        if isinstance(leaf, Discrete):
            return jnp.minimum(part, leaf.n - 1)
        return part[tuple(map(slice, leaf.shape))]

    return jax.tree.map(own, spec, row)


def _common_shape(shapes: Sequence[tuple[int, ...]], what: str) -> tuple[int, ...]:
    if len(set(shapes)) > 1 and {len(shape) for shape in shapes} != {1}:
        raise SpecError(f"the agents' {what} have shapes {shapes}, and only vectors can be padded")
    return max(shapes)


def _padded(array: Any, shape: tuple[int, ...], library: Any, mode: str = "constant") -> Any:
    return array if array.shape == shape else library.pad(array, (0, shape[0] - len(array)), mode)
