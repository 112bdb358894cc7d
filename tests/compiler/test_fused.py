"""`ops.fused` against XLA on the same function, for each operation and transformation."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxenv import ops
from jaxenv.compiler import linking
from jaxenv.core import keys
from jaxenv.core.transforms import largest_under_vmap

pytestmark = pytest.mark.skipif(bool(linking.find_obstacle()), reason="it needs our machine code")

LANES = 5
WHOLE = np.int8, np.uint8, np.int16, np.int32, np.uint32
# One number, one vector, several tiles with a rest, and rows that are shorter than a tile.
SHAPES = (), (3, 5), (131,), (3, 11, 7)


def draw(shape, dtype=np.int32, low=-50, high=50, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (LANES, *shape)).astype(dtype)


def assert_as_xla(function, *arguments, axes=0):
    ours = jax.jit(jax.vmap(ops.fused(function), axes)).lower(*arguments)
    assert "custom_call @jaxenv_" in ours.as_text()
    found, expected = ours.compile()(*arguments), jax.jit(jax.vmap(function, axes))(*arguments)
    for (path, mine), its in zip(
        jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True
    ):
        where = jax.tree_util.keystr(path)
        if its.dtype.kind == "f":
            np.testing.assert_allclose(mine, its, 2e-5, 1e-5, err_msg=where, strict=True)
        else:
            np.testing.assert_array_equal(mine, its, err_msg=where, strict=True)


def all_pairs(numbers):
    return np.array(list(itertools.product(numbers, repeat=2))).T.reshape(2, len(numbers), -1)


def comparisons_and_casts(x, y):
    return {
        "compared": [each(x, y) for each in (lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge)],
        "ends": [lax.max(x, y), lax.min(x, y), lax.select(x < y, x, y)],
        "cast": [x.astype(dtype) for dtype in (bool, np.float32, *WHOLE)],
    }


@pytest.mark.parametrize("dtype", WHOLE)
def test_whole_numbers_agree_even_where_llvm_promises_nothing(dtype):
    ends, bits = np.iinfo(dtype), 8 * np.dtype(dtype).itemsize
    numbers = np.array([0, 1, -1, 7, -7, bits - 1, bits, bits + 1, ends.min, ends.max]).astype(
        dtype
    )
    binary = (
        *(lax.add, lax.sub, lax.mul, lax.div, lax.rem, jnp.floor_divide, jnp.remainder),
        *(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor),
        *(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic),
    )
    unary = lax.neg, jnp.abs, lax.sign, lax.bitwise_not, lax.population_count, lax.clz

    def function(x, y):
        results = {f.__name__: f(x, y) for f in binary} | {f.__name__: f(x) for f in unary}
        return results, lax.clamp(dtype(2), x, dtype(9)), comparisons_and_casts(x, y)

    assert_as_xla(function, *all_pairs(numbers))


def test_floats_and_bools_agree():
    numbers = np.float32([0, -0.0, 0.5, 2.5, -1.5, 3.7, 200, -3e9, 5e9, np.inf, -np.inf, np.nan])
    binary = lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.atan2, lax.pow
    unary = (
        *(lax.neg, lax.abs, lax.sign, lax.floor, lax.ceil, lax.round, jnp.round, lax.is_finite),
        *(lax.sqrt, lax.rsqrt, lax.exp, lax.log, lax.sin, lax.cos, lax.tan, lax.tanh),
    )

    def function(x, y):
        flags = x > 0, y > 0
        return {
            "binary": [f(x, y) for f in binary],
            "unary": [f(x) for f in unary],
            "floats": comparisons_and_casts(x, y),
            "bools": [comparisons_and_casts(*flags), ~flags[0], flags[0] ^ flags[1]],
            "bits": [lax.bitcast_convert_type(x, dtype) for dtype in (np.int32, np.uint8)],
        }

    assert_as_xla(function, *all_pairs(numbers))


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_shapes_agree(shape):
    def function(x):
        y, flags, rank = 3 * x + 1, x > 0, len(shape)
        margins = [(2, 1), (-1, 3), (-1, -2)]
        return {
            "turned": [y.T, y[::-1], y[..., 1::2], y.T.ravel(), y.reshape(-1, 1), y[None, ..., -1]],
            "spread": [y[..., None] + x.ravel()[:3].reshape([1] * rank + [3]), y[:0]],
            "joined": [jnp.concatenate([y, x, y[::-1]], axis) for axis in range(rank)],
            "stacked": [jnp.stack([flags, ~flags, y > 9], axis) for axis in (0, -1)],
            "padded": [lax.pad(y, x.ravel()[0], [(*each, 0)] * rank) for each in margins],
            "counted": [lax.broadcasted_iota(t, shape, rank - 1) for t in (np.uint8, np.float32)],
            "table": y + np.arange(y.size, dtype=np.int32).reshape(shape) ** 2,
            "flags": flags & (np.arange(y.size).reshape(shape) % 3 == 0),
            "twice": [y, y, x],
        }

    assert_as_xla(function, draw(shape))


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_reductions_agree(shape):
    def function(x):
        axes = [None, *range(len(shape)), *[(0, 2)] * (len(shape) > 2)]
        return {
            "whole": [[f(x, axis) for axis in axes] for f in (jnp.sum, jnp.max, jnp.min)],
            "flags": [[f(x > -47, axis) for axis in axes] for f in (jnp.any, jnp.all)],
            "places": [[f(x // 20, axis) for axis in (0, -1)] for f in (jnp.argmax, jnp.argmin)],
            "floats": [jnp.mean(x.astype(np.float32)), jnp.argmax(x.astype(np.float32))],
            "empty": x[:0].sum(axis=0),
        }

    assert_as_xla(function, draw(shape))


@pytest.mark.parametrize("shape", [(4, 5), (12, 13)])
def test_indexing_agrees_inside_and_outside_the_array(shape):
    table = np.arange(70, dtype=np.float32) ** 2

    def function(x, places):
        (rows, columns), (row, column) = places, places[:, 0]
        corner, y = (row, column), x + 1
        return {
            "one": [y[row], y[row, column], y[:, column], jnp.asarray(table)[row], (x > 0)[corner]],
            "many": [
                y[rows],
                y[rows, columns],
                y[:, columns],
                (x > 0)[rows[:, None], columns[None]],
            ],
            "filled": [y.at[rows].get(mode="fill", fill_value=7), jnp.take(table, rows)],
            "along": jnp.take_along_axis(y, jnp.resize(columns, (len(y), 2)) % 5, axis=1),
            "window": lax.dynamic_slice(y, corner, (3, 2)),
            "windows": jax.vmap(lambda *at: lax.dynamic_slice(y, at, (2, 3)))(rows, columns),
            "wide windows": jax.vmap(lambda *at: lax.dynamic_slice(y, at, (2, 4)))(rows, columns),
            "rows of each": jax.vmap(lambda z: jnp.stack([z, -z])[rows % 2])(y),
            "pasted": lax.dynamic_update_slice(y, x[:2, :3], corner),
            "set": [y.at[corner].set(0), y.at[row].set(x[0]), (x > 0).at[:, column].set(True)],
            "combined": [y.at[rows, columns].add(rows), y.at[rows].max(5), y.at[:, columns].mul(2)],
            "each row": jax.vmap(lambda z, i: z.at[i].add(9))(y, jnp.resize(columns, len(y))),
        }

    assert_as_xla(function, draw(shape), draw((2, 9), low=-shape[0] - 2, high=shape[1] + 2))


@pytest.mark.parametrize("shape", SHAPES)
def test_branches_and_loops_agree(shape):
    def function(x, y, n):
        def swap(carry):
            count, first, second, same = carry
            return count + 1, second + same, jnp.flip(first) * 2, same

        def step(total, number):
            total = lax.cond(number % 2 == 0, lambda: total + number, lambda: total)
            return total, total

        def extend(i, rows):
            return lax.dynamic_update_index_in_dim(rows, jnp.flip(rows[i]) + rows[i - 1], i, 0)

        return {
            "cond": [lax.cond(n > 2, lambda: (x + y, y), lambda: (x, x)), x - y],
            "switch": lax.switch(n - 1, [lambda: y, lambda: x * y, lambda: jnp.ones_like(x)]),
            "while": lax.while_loop(lambda carry: carry[0] < n, swap, (0, x, y, x + 1)),
            "scan": lax.scan(step, x, n + jnp.arange(4)),
            "read as it is written": lax.fori_loop(1, 4, extend, jnp.stack([y] * 4)),
            "nested": lax.scan(lambda z, _: lax.scan(step, z, jnp.arange(2)), x, length=3),
        }

    assert_as_xla(function, draw(shape), draw(shape, seed=1), np.arange(LANES, dtype=np.int32))


@pytest.mark.parametrize("impl", [keys.DEFAULT, keys.FLAT], ids=["default", "flat"])
def test_keys_give_the_same_draws(key, impl):
    def function(key):
        first, second = jax.random.split(key)
        return jax.random.uniform(first, (9, 15)), jax.random.randint(second, (3,), 0, 7)

    lanes = jax.random.wrap_key_data(jax.random.bits(key, (LANES, 2), np.uint32), impl=impl)
    assert_as_xla(function, lanes)
    folded = jax.jit(jax.vmap(ops.fused(lambda key: jax.random.fold_in(key, 1))))(lanes)
    assert (folded == jax.vmap(lambda key: jax.random.fold_in(key, 1))(lanes)).all()


def rarely_changed(store, change):
    return lax.cond(
        largest_under_vmap(change > 0), lambda: store + jnp.maximum(change, 0), lambda: store
    )


def test_an_array_that_may_stay_as_it_is_keeps_its_memory_but_its_old_value_is_safe():
    store, change = jnp.array(draw((200,))), np.int32([0, 3, 0, 0, 1])
    step = jax.jit(lambda store: (jax.vmap(ops.fused(rarely_changed))(store, change), store + 0))
    assert "output_operand_alias" in step.lower(store).as_text()
    after, before = step(store)
    np.testing.assert_array_equal(
        [after, before, store], [draw((200,)) + change[:, None], *[draw((200,))] * 2]
    )


def test_any_nest_of_vmaps_agrees_and_threads_share_many_lanes():
    def function(x, y, z):
        return x * y.sum() + z, z

    x, y, z = draw((3, 2)), np.arange(12_000, dtype=np.int32).reshape(3, 4000), np.int32(4)
    inner = functools.partial(jax.vmap, in_axes=(None, 1, None))
    found, expected = (
        jax.jit(jax.vmap(inner(each), (1, None, None)))(x, y, z)
        for each in (ops.fused(function), function)
    )
    jax.tree.map(np.testing.assert_array_equal, found, expected)
    assert ops.fused(function)(2, y[0, :3], 1) == (7, 1)


def test_a_large_constant_stays_in_the_function():
    table = np.arange(5000, dtype=np.int32) ** 2
    assert_as_xla(lambda x: (x + table, jnp.asarray(table)[x]), draw(()))


def test_derivatives_are_those_of_the_plain_function():
    def function(x, n):
        return jnp.sin(x) * jnp.float32(n), n + 1

    x, n = draw((), np.float32), draw(())
    slope = jax.jit(jax.grad(lambda x: jax.vmap(ops.fused(function))(x, n)[0].sum()))(x)
    np.testing.assert_allclose(slope, np.cos(x) * n, rtol=1e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_other_devices_and_exports_get_plain_operations(platform):
    function = jax.jit(jax.vmap(ops.fused(rarely_changed)))
    arguments = draw((200,)), np.int32([0, 3, 0, 0, 1])
    assert (
        "jaxenv_" not in function.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    )
    exported = jax.export.export(function)(*arguments)
    np.testing.assert_array_equal(exported.call(*arguments), function(*arguments))


def test_what_it_cannot_compile_runs_as_it_is_with_a_warning():
    def in_order(x):
        return jnp.sort(x)

    with pytest.warns(UserWarning, match="in_order runs as plain JAX code.* the operation sort"):
        found = jax.jit(jax.vmap(ops.fused(in_order)))(draw((9,)))
    np.testing.assert_array_equal(found, np.sort(draw((9,))))


def test_effects_and_traced_closures_still_work():
    seen = []

    def function(x, y):
        noisy = ops.fused(lambda x: (jax.debug.callback(seen.append, x), x + 1)[1])
        return ops.fused(lambda x: x * y)(noisy(x))

    assert jax.jit(function)(2, 5) == 15
    jax.effects_barrier()
    assert seen == [2]
