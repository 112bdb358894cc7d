import jax
import numpy as np
import pytest

from jaxenv.specs import ranks


@pytest.mark.parametrize("n_words", [1, 2, 32])
def test_each_rank_finds_its_set_bit(n_words):
    flags = np.random.default_rng(0).random((n_words, 32)) < 0.4
    flags[1::3] = False
    places = np.argwhere(flags)
    find = jax.jit(jax.vmap(lambda rank: ranks.nth_one(ranks.as_word(flags), rank)))
    np.testing.assert_array_equal(
        np.transpose(find(np.arange(len(places), dtype=np.int32))), places
    )
