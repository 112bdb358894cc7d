import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxenv.core import keys
from tests.envs.original import assert_frequencies
from tests.toys import assert_trees_equal


def test_flat_keys_give_jaxs_own_draws(key):
    @jax.jit
    def draws(key):
        first, second = jax.random.split(jax.random.fold_in(key, 7))
        bits = [jax.random.bits(first, (2, 3), f"uint{width}") for width in (8, 16, 32, 64)]
        return bits, jax.random.key_data(second), jax.random.uniform(second)

    with jax.enable_x64():
        assert_trees_equal(draws(keys.to_flat(key)), draws(key))


def test_start_keys_are_a_64_bit_counter():
    words = np.array([[0, 0], [5, 2**32 - 1], [2**32 - 1, 2**32 - 1], [1, 2]], np.uint32)
    moved = keys.next_starts(words, np.array([True, True, True, False])).tolist()
    stride = 0x9E3779B97F4A7C15
    expected = [stride, (6 << 32) - 1 + stride, stride - 1, (1 << 32) + 2]
    assert [high << 32 | low for high, low in moved] == expected


LANES = np.arange(512)


def step_keys():
    # Seeds 0, 1, 2, ... are as alike as a user's step keys can be.
    return jax.vmap(lambda seed: keys.for_step(keys.to_words(jax.random.key(seed)), LANES))(
        np.arange(512)
    )


def start_keys():
    first = keys.first_starts(keys.to_words(jax.random.key(0)), LANES)
    advance = np.ones(512, bool)
    return jax.lax.scan(
        lambda words, _: (keys.next_starts(words, advance), words), first, length=512
    )[1]


def nested_keys():
    return jax.vmap(keys.for_step, (0, None))(keys.for_step(np.zeros(2, np.uint32), LANES), LANES)


def step_keys_from_start_keys():
    return jax.vmap(keys.for_step, (0, None))(start_keys()[:, 0], LANES)


@pytest.mark.parametrize("make", [step_keys, start_keys, nested_keys, step_keys_from_start_keys])
def test_draws_are_independent_across_lanes_and_time(make):
    words = make().reshape(-1, 2)
    assert len(np.unique(np.asarray(words).view(np.uint64))) == len(words)
    draw = jax.jit(jax.vmap(lambda w: jax.random.bits(jax.random.wrap_key_data(w, impl=keys.FLAT))))
    bits = np.asarray(draw(words)).reshape(512, 512)
    assert stats.kstest(bits.ravel() / 2**32, "uniform").pvalue > 1e-4
    for shift in range(0, 32, 4):
        nibble = bits >> shift & 15
        assert_frequencies(nibble[::2] * 16 + nibble[1::2], np.ones(256))
        assert_frequencies(nibble[:, ::2] * 16 + nibble[:, 1::2], np.ones(256))


@pytest.mark.parametrize(
    "draw",
    [
        lambda key: jnp.unstack(jax.random.uniform(key, (4,))),
        lambda key: jax.vmap(jax.random.uniform)(jax.random.split(key, 64)),
    ],
    ids=["from a lane's first key", "from many split keys"],
)
def test_two_hashes_in_a_row_compile(key, draw):
    """With optimising on, some releases of JAX never finish unless the first hash is stored."""

    def in_lanes(key, impl):
        words = keys.first_starts(keys.to_words(key), jnp.arange(256))
        return jax.vmap(draw)(jax.random.wrap_key_data(words, impl=impl))

    flat, default = (jax.jit(in_lanes, static_argnums=1)(key, x) for x in (keys.FLAT, keys.DEFAULT))
    np.testing.assert_array_equal(flat, default)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
@pytest.mark.parametrize("partitionable", [True, False])
def test_split_gives_jaxs_own_keys(impl, partitionable):
    key = jax.random.key(7, impl=impl)
    with jax.threefry_partitionable(partitionable):
        assert (keys.split(key, (5, 2)) == jax.random.split(key, (5, 2))).all()
