import numpy as np
import pytest
from bsuite.environments import umbrella_chain

from jaxenv.envs.bsuite import UmbrellaChain
from tests.envs.bsuite.replay import Script, assert_replays, play, random_actions
from tests.envs.original import assert_frequencies


@pytest.mark.parametrize(("length", "distractors"), [(1, 0), (4, 70)])
def test_replays_in_the_original(length, distractors):
    env = UmbrellaChain(chain_length=length, n_distractor=distractors)
    episodes = play(env, random_actions(env, length))
    states, lucky = episodes.states, episodes.timesteps.reward[1:-1] > 0

    def script(lane):
        flips = [states.needs_umbrella[0, lane], states.has_umbrella[0, lane]]
        for t in range(length + 1):
            flips += [lucky[t - 1, lane]] if 0 < t < length else []
            flips.append(states.distractors[t, lane])
        return Script(binomial=flips)

    assert_replays(env, umbrella_chain.UmbrellaChain(length, distractors), episodes, script)

    # Over 2,000 lanes a share or a correlation is 0.13 from fair with a chance of under 1e-8.
    noise = np.concatenate(states.distractors.swapaxes(1, 2))
    flips = np.vstack([states.needs_umbrella[0], states.has_umbrella[0], lucky, noise])
    signs = np.vstack([np.ones(flips.shape[1]), 2.0 * flips - 1])
    np.testing.assert_allclose(signs @ signs.T / flips.shape[1], np.eye(len(signs)), atol=0.13)
    assert_frequencies(flips.astype(int), [1, 1])
