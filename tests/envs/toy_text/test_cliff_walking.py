import gymnasium
import pytest

import jaxenv
from jaxenv.envs.toy_text.cliff_walking import CliffWalkingState
from tests.envs.toy_text.tables import assert_same_table, replay

IDS = ["CliffWalking-v1", "CliffWalkingSlippery-v1"]


@pytest.mark.parametrize("env_id", IDS)
def test_has_the_originals_table(env_id):
    env, wrapped = jaxenv.make(env_id), gymnasium.make(env_id)
    assert env.max_steps == wrapped.spec.max_episode_steps
    assert env.spec.observation.n == wrapped.observation_space.n
    assert_same_table(env, wrapped.unwrapped, range(48), CliffWalkingState)


@pytest.mark.parametrize("env_id", IDS)
def test_replays_in_the_original(env_id):
    ts = replay(jaxenv.make(env_id), gymnasium.make(env_id))
    assert ts.terminated.sum() > 5
    assert (ts.reward == -100).any()
