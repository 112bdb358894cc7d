import numpy as np
import pytest
from bsuite.environments import memory_chain

import jaxenv.envs.bsuite
from tests.envs.bsuite.replay import Script, assert_replays, play, random_actions
from tests.envs.original import assert_frequencies


@pytest.mark.parametrize(("length", "bits"), [(1, 1), (7, 40)])
def test_replays_in_the_original(length, bits):
    env = jaxenv.make("bsuite/MemoryChain-v0", memory_length=length, num_bits=bits)
    episodes = play(env, random_actions(env, length + 1))
    context, query = episodes.states.context[0].astype(int), episodes.states.query[0]

    def script(lane):
        return Script(binomial=[context[lane]], randint=[query[lane]])

    assert_replays(env, memory_chain.MemoryChain(length, bits), episodes, script)
    assert_frequencies(context, [1, 1])
    assert_frequencies(query * 2 + context[:, 0], np.ones(2 * bits))
