"""gymnax's spaces as specs, and back."""

from typing import Any

import numpy as np
from gymnax.environments import spaces

from jaxenv.interop.values import box_bounds, map_into_dicts_and_tuples
from jaxenv.specs import Box, Discrete, MultiDiscrete, SpecError
from jaxenv.specs.leaves import Leaf, Spec


def from_space(space: Any) -> Spec:
    """Return a gymnax space, or another package's copy of one, as a spec."""
    kinds = {cls.__name__ for cls in type(space).__mro__}
    if "Box" in kinds:
        return Box(np.asarray(space.low), np.asarray(space.high), space.shape, space.dtype)
    if "Dict" in kinds:
        return {name: from_space(part) for name, part in space.spaces.items()}
    if "Tuple" in kinds:
        return tuple(map(from_space, space.spaces))
    if np.any(getattr(space, "start", 0)):
        raise SpecError(f"a gymnax env's choices must count from 0, and those of {space} do not")
    if "Discrete" in kinds:
        return Discrete(int(space.n))
    if "MultiDiscrete" in kinds:
        sizes = space.nvec if hasattr(space, "nvec") else space.num_categories
        return MultiDiscrete(np.asarray(sizes))
    raise SpecError(f"gymnax's {type(space).__name__} has no spec")


def to_space(spec: Spec) -> Any:
    """Return a spec as a gymnax space."""
    return map_into_dicts_and_tuples(_leaf_space, spec, dicts=spaces.Dict, tuples=spaces.Tuple)


def learners_space(spec: Spec, *, may_be_boxed: bool) -> Any:
    """Return a spec as a gymnax space. If `may_be_boxed`, many choices are a `Box` of integers."""

    def leaf_space(leaf: Leaf) -> Any:
        if isinstance(leaf, Box) or (may_be_boxed and leaf.shape):
            return spaces.Box(*box_bounds(leaf), leaf.shape, leaf.dtype)
        return _leaf_space(leaf)

    return map_into_dicts_and_tuples(leaf_space, spec, dicts=spaces.Dict, tuples=spaces.Tuple)


def _leaf_space(leaf: Leaf) -> Any:
    if isinstance(leaf, Box):
        return spaces.Box(np.array(leaf.low), np.array(leaf.high), leaf.shape, leaf.dtype)
    if isinstance(leaf, Discrete) and not leaf.shape:
        return spaces.Discrete(leaf.n)
    raise SpecError(f"gymnax has no space for {leaf}")
