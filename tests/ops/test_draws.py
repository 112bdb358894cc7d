import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import ops
from tests.envs.original import assert_frequencies


def test_integers_are_uniform_and_independent(key):
    x, y = np.asarray(ops.integers(key, (3, 5), (6000, 2))).T
    assert x.dtype == np.int32
    assert_frequencies(5 * x + y, np.ones(15))


def test_a_traced_n_gives_the_same_draws_and_is_clamped(key):
    sizes = np.int8([7, 100, 0, -3])
    expected = ops.integers(jax.random.PRNGKey(0), [7, 100, 1, 1])
    np.testing.assert_array_equal(jax.jit(ops.integers)(key, sizes), expected, strict=True)


def test_coin_flips_are_fair_within_a_word_and_across_words(key):
    flips = np.asarray(jax.vmap(lambda k: ops.coin_flips(k, 35))(jax.random.split(key, 4000)))
    assert (flips.shape, flips.dtype) == ((4000, 35), bool)
    assert_frequencies(flips[:, [0, 1, 31, 32, 34]] @ 2 ** np.arange(5), np.ones(32))


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda key: ops.integers(key, 0), "from 1 to"),
        (lambda key: ops.integers(key, (3, 2**20 + 1)), "use jax.random.randint"),
        (lambda key: ops.integers(key, 2.5), "whole numbers"),
        (lambda key: ops.integers(key, 1, 7), "always start from 0"),
        (lambda key: ops.integers(3, key), "must be one key"),
        (lambda key: ops.coin_flips(key, 0.5), "Python int"),
    ],
)
def test_bad_arguments_are_refused(key, draw, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        draw(key)


@pytest.mark.parametrize(
    ("env_id", "expected"),
    [
        ("MiniGrid-DoorKey-8x8-v0", [2, 1, 1, 4, 1, 2, 1, 1, 0]),
        ("MiniGrid-FourRooms-v0", [11, 6, 1, 7, 10, 5, 15, 11, 5, 0]),
        ("Taxi-v4", [20, 2, 1, 0]),
        ("Blackjack-v1", [11, 0, 2, 9, 0]),
        ("bsuite/Catch-v0", [0, 0, 2]),
    ],
)
def test_seeded_starts_stay_as_released(env_id, expected):
    start = jax.jit(jaxenv.make(env_id).initial)(jax.random.key(5))
    assert [int(part) for part in jax.tree.leaves(start)] == expected
