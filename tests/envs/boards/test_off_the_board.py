"""Under `jit`, a move that is off the board loses, and is never played as another."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.wrappers import FixedOpponent, LastStep

GAMES = ["TicTacToe-v0", "ConnectFour-v0", "Othello-v0", "Hex-v0"]
GAMES += [pytest.param("Go-v0", marks=pytest.mark.exhaustive)]


@pytest.mark.parametrize("id", GAMES)
def test_it_loses_and_leaves_the_board_as_it_was(key, id):
    batch = jaxenv.Batch(jaxenv.make(id), 4)
    moves = jnp.array([-1, batch.env.spec.action.n, -(2**31), 2**31 - 1])
    state, first = batch.reset(key)
    timestep = jax.jit(batch.step)(key, state, moves)[1]
    assert timestep.terminated.all()
    assert timestep.reward.tolist() == [[-1, 1]] * 4
    stones = [seen[..., :2].sum() for seen in (first.observation, timestep.final_observation)]
    assert stones[0] == stones[1]


def test_it_loses_within_wrappers_and_a_rollout_records_it_as_no_move(key):
    batch = jaxenv.Batch(LastStep(jaxenv.make("TicTacToe-v0")), 2)
    _, steps = jaxenv.rollout(key, batch, lambda *_: jnp.array([9, 8]), 1)
    assert steps.action.tolist() == [[-1, 8]]
    assert steps.reward.tolist() == [[[-1, 1], [0, 0]]]
    specs.validate(specs.batched(batch.spec.observation, 1), steps.next_observation)


def test_an_opponent_that_makes_one_loses(key):
    env = FixedOpponent(jaxenv.make("TicTacToe-v0"), lambda *_: jnp.array([9]), seat=0)
    _, timestep = jax.jit(lambda: env.step(key, env.reset(key)[0], np.int32(0)))()
    assert (timestep.reward, timestep.terminated) == (1, True)
