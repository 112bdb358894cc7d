import numpy as np
import pytest
from bsuite.environments import discounting_chain

from jaxenv.envs.bsuite import DiscountingChain
from tests.envs.bsuite.replay import REPLAYED, assert_replays, play, random_actions


@pytest.mark.parametrize("seed", [0, 13])
def test_replays_in_the_original(seed):
    env = DiscountingChain(mapping_seed=seed)
    episodes = play(env, random_actions(env, 100))
    assert_replays(env, discounting_chain.DiscountingChain(seed), episodes)
    paydays = np.flatnonzero(episodes.timesteps.reward[:, :REPLAYED].any(axis=1))
    assert list(paydays) == [1, 3, 10, 30, 100]
