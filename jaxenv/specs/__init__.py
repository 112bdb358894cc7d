"""Descriptions of arrays, and functions over trees of them.

Leaves sit in ordinary dicts, tuples and named tuples, so a spec has the tree structure of its
values and `jax.tree.map(f, spec, value)` works.
"""

from jaxenv.specs.env_spec import EnvSpec
from jaxenv.specs.leaves import Box, Discrete, MultiDiscrete, SpecError, hybrid
from jaxenv.specs.membership import contains, validate
from jaxenv.specs.sampling import sample, zeros
from jaxenv.specs.serialization import from_json, to_json
from jaxenv.specs.trees import batched, struct
from jaxenv.specs.vectors import encode, encoded_size, flatten, size, unflatten

__all__ = [
    "Box",
    "Discrete",
    "EnvSpec",
    "MultiDiscrete",
    "SpecError",
    "batched",
    "contains",
    "encode",
    "encoded_size",
    "flatten",
    "from_json",
    "hybrid",
    "sample",
    "size",
    "struct",
    "to_json",
    "unflatten",
    "validate",
    "zeros",
]
