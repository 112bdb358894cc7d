import numpy as np
import pytest
from bsuite.environments import discounting_chain

from jaxenv.envs.bsuite import DiscountingChain
from tests.envs.bsuite.replay import REPLAYED, assert_replays, play, random_actions


def test_replays_in_the_original():
    env = DiscountingChain(mapping_seed=13)
    episodes = play(env, random_actions(env, 100))
    assert_replays(env, discounting_chain.DiscountingChain(13), episodes)
    paydays = np.flatnonzero(episodes.timesteps.reward[:, :REPLAYED].any(axis=1))
    assert list(paydays) == [1, 3, 10, 30, 100]


@pytest.mark.parametrize("seed", [0, 4, 5, -1])
def test_a_seed_gives_the_originals_best_chain(seed):
    expected = discounting_chain.DiscountingChain(seed)._rewards.argmax()
    assert DiscountingChain(mapping_seed=seed).best_chain == expected
