import numpy as np
import pytest
from bsuite.environments import catch

import jaxenv
from jaxenv.envs.bsuite import Catch
from tests.envs.bsuite.replay import REPLAYED, Script, assert_replays, play, random_actions
from tests.envs.original import assert_frequencies


@pytest.mark.parametrize("params", [{}, {"rows": 7, "columns": 4}])
def test_replays_in_the_original(params):
    env = jaxenv.make("bsuite/Catch-v0", **params)
    episodes = play(env, random_actions(env, env.rows - 1))
    balls = episodes.states.ball_x[0]
    assert_replays(env, catch.Catch(**params), episodes, lambda lane: Script(randint=[balls[lane]]))
    assert set(episodes.timesteps.reward[-1, :REPLAYED]) == {-1, 1}
    assert_frequencies(balls, np.ones(env.columns))


def test_refuses_a_board_with_no_room_to_fall():
    with pytest.raises(ValueError, match="rows must be at least 2"):
        Catch(rows=1)
