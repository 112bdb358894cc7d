"""A dense layer over many choices, as a sum of rows of its weights.

A one-hot picks one row, so this is the same function of the same weights. A CPU skips the zeros.
An accelerator multiplies them sooner than it would fetch the rows.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxenv.core.transforms import by_platform
from jaxenv.learn.fusable import layer_product
from jaxenv.ops.one_function import fused, runs_fused
from jaxenv.specs.leaves import Discrete, Leaf

_FEWEST_OPTIONS, _FEWEST_ROWS = 8, 512


class Choices(NamedTuple):
    """Ids along the last axis, and all their one-hots as one vector."""

    ids: jax.Array
    one_hot: jax.Array


Input: TypeAlias = jax.Array | Choices


def as_input(leaf: Leaf, value: jax.Array, encoded: jax.Array) -> Input:
    """Return a value's vector, with its ids if looking those up would be faster."""
    is_sparse = isinstance(leaf, Discrete) and leaf.n >= _FEWEST_OPTIONS
    if not (is_sparse and encoded.shape[-1] >= _FEWEST_ROWS):
        return encoded
    return Choices(value.astype(jnp.int32).reshape(*encoded.shape[:-1], -1), encoded)


def as_vector(*inputs: Input) -> jax.Array:
    vectors = [each.one_hot if isinstance(each, Choices) else each for each in inputs]
    return jnp.concatenate(vectors, axis=-1)


def multiply(
    inputs: Sequence[Input], vector: jax.Array, kernel: jax.Array, *_: Any, **__: Any
) -> jax.Array:
    """Return `vector @ kernel`, given also the vector's parts. It serves a Flax `Dense`."""
    has_choices = any(isinstance(each, Choices) for each in inputs)
    # The compiler cannot share our own code out among devices.
    if not (has_choices and runs_fused(_sum_rows) and jax.sharding.get_abstract_mesh().empty):
        return layer_product(vector, kernel)

    def by_parts() -> jax.Array:
        ends = list(itertools.accumulate(as_vector(each).shape[-1] for each in inputs))
        pairs = list(zip(inputs, jnp.split(kernel, ends[:-1]), strict=True))
        terms = [_embed(x.ids, rows) for x, rows in pairs if isinstance(x, Choices)]
        if others := [(x, rows) for x, rows in pairs if not isinstance(x, Choices)]:
            vectors, weights = zip(*others, strict=True)
            terms.append(as_vector(*vectors) @ jnp.concatenate(weights))
        return functools.reduce(jnp.add, terms)

    return by_platform(cpu=by_parts, default=lambda: vector @ kernel)


def _embed(ids: jax.Array, rows: jax.Array) -> jax.Array:
    *leading, count = ids.shape
    tables = rows.reshape(count, -1, rows.shape[-1])
    sums = _look_up.bind(ids.reshape(-1, count), tables, options=tables.shape[1], is_back=False)
    return sums.reshape(*leading, rows.shape[-1])


@fused
def _sum_rows(ids: jax.Array, tables: jax.Array) -> jax.Array:
    """An id out of range has a one-hot of zeros, and so adds nothing."""
    count, options, width = tables.shape
    rows, numbers = tables.reshape(-1, width), jnp.arange(count, dtype=jnp.int32) * options + ids
    weights = ((ids >= 0) & (ids < options)).astype(rows.dtype)

    def add(total: jax.Array, picked: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        row = lax.dynamic_index_in_dim(rows, picked[0], 0, False, allow_negative_indices=False)
        return total + picked[1] * row, None

    return lax.scan(add, jnp.zeros_like(rows[0]), (numbers, weights), unroll=16)[0]


@fused
def _add_to_rows(table: jax.Array, ids: jax.Array, rows: jax.Array) -> jax.Array:
    return table.at[ids].add(rows, mode="drop", wrap_negative_indices=False)


# It takes ids by sample and place, and a table for each place, and gives a sum for each sample. It
# is linear in the tables, and `is_back` makes it its own transpose. `jax.custom_vjp` could say the
# same, but would take forward mode away.
_look_up = Primitive("jaxenv_look_up")


@functools.partial(jax.jit, static_argnames=("options", "is_back"))
def _compute(ids: jax.Array, array: jax.Array, *, options: int, is_back: bool) -> jax.Array:
    if not is_back:
        return jax.vmap(_sum_rows, (0, None))(ids, array)
    blank = jnp.zeros((options, array.shape[-1]), array.dtype)
    return jax.vmap(_add_to_rows, (None, 1, None))(blank, ids, array)


def _describe(ids: Any, array: Any, *, options: int, is_back: bool) -> Any:
    leading = (ids.shape[1], options) if is_back else ids.shape[:1]
    return jax.core.ShapedArray((*leading, array.shape[-1]), array.dtype)


def _transpose(cotangent: Any, ids: jax.Array, _: Any, *, options: int, is_back: bool) -> Any:
    rows = ad.instantiate_zeros(cotangent)
    return None, _look_up.bind(ids, rows, options=options, is_back=not is_back)


def _batch(arguments: Sequence[Any], axes: Sequence[Any], **settings: Any) -> tuple[Any, int]:
    return jax.vmap(functools.partial(_compute, **settings), tuple(axes))(*arguments), 0


_look_up.def_impl(_compute)
_look_up.def_abstract_eval(_describe)
ad.defjvp(_look_up, None, lambda change, ids, _, **settings: _look_up.bind(ids, change, **settings))
ad.primitive_transposes[_look_up] = _transpose
batching.primitive_batchers[_look_up] = _batch
mlir.register_lowering(_look_up, mlir.lower_fun(_compute, multiple_results=False))
