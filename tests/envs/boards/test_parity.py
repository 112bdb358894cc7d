"""Every game against OpenSpiel, and against the known counts of its sequences of moves."""

import jax
import numpy as np
import pyspiel
import pytest

import jaxenv
from jaxenv.envs import ConnectFour, Go, Hex, Othello, TicTacToe
from tests.envs.boards import oracle

USUAL = {
    "tic_tac_toe": TicTacToe(),
    "connect_four": ConnectFour(),
    "othello": Othello(),
    "hex": Hex(),
    "go(board_size=9)": Go(),
}
# Small boards of Go are full of kos, repetitions and ties.
OTHERS = {
    "connect_four(rows=8,columns=9,x_in_row=5)": ConnectFour(8, 9, 5),
    "connect_four(rows=4,columns=3,x_in_row=3)": ConnectFour(4, 3, 3),
    "hex(board_size=3,swap=true)": Hex(3, swap=True),
    "hex(board_size=8,swap=true)": Hex(8, swap=True),
    "go(board_size=2,komi=0.0,max_game_length=40)": Go(2, 0, max_game_length=40),
    "go(board_size=3,komi=1.0,max_game_length=60)": Go(3, 1, max_game_length=60),
    "go(board_size=6,komi=-2.5)": Go(6, -2.5),
}
LARGE = {"go(board_size=19)": Go(19), "hex(board_size=19,swap=true)": Hex(19, swap=True)}
GAMES = USUAL | OTHERS | LARGE


def cases(names, *counts, marks=()):
    return [pytest.param(name, *counts, marks=marks) for name in names]


@pytest.mark.parametrize(
    ("name", "random", "skilled"),
    cases(USUAL, 60, 1)
    + cases(OTHERS, 300, 2, marks=pytest.mark.slow)
    + cases(USUAL, 3000, 20, marks=pytest.mark.exhaustive)
    + cases(LARGE, 30, 0, marks=pytest.mark.exhaustive),
)
def test_whole_games_equal_openspiels_at_every_move(name, random, skilled):
    game = pyspiel.load_game(name)
    players = [oracle.random_player(0)] * random
    players += [oracle.skilled_player(game, seed) for seed in range(skilled)]
    games = [oracle.recorded(game, player) for player in players]
    assert GAMES[name].spec.action.n == game.num_distinct_actions()
    oracle.assert_equal_at_every_move(GAMES[name], games)
    assert {1, -1} <= {returns[0] for _, returns in games}


def sequences(env, depth, lanes=4096):
    """Yield for each number of moves how many sequences there are, and how each ends."""
    key = jax.random.key(0)
    step = jax.jit(jax.vmap(env.step, (None, 0, 0)))
    state, timestep = jax.tree.map(lambda x: np.asarray(x)[None], env.reset(key))
    for _ in range(depth):
        parents, actions = np.nonzero(timestep.action_mask)
        count, parts = len(actions), []
        for first in range(0, count, lanes):
            chosen = np.minimum(np.arange(first, first + lanes), count - 1)
            before = jax.tree.map(lambda x, rows=parents[chosen]: x[rows], state)
            parts.append(step(key, before, actions[chosen]))
        state, timestep = jax.tree.map(lambda *x, n=count: np.concatenate(x)[:n], *parts)
        yield count, timestep.reward[timestep.terminated, 0]


def test_tic_tac_toe_has_its_255168_games():
    results = np.concatenate([ends for _, ends in sequences(TicTacToe(), 9)])
    assert [np.sum(results == result) for result in (1, -1, 0)] == [131_184, 77_904, 46_080]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "counts"),
    [
        (ConnectFour(), [7, 49, 343, 2401, 16_807, 117_649, 823_536]),
        (Othello(), [4, 12, 56, 244, 1396, 8200, 55_092, 390_216]),
        (Hex(3), [9, 72, 504, 3024, 15_120, 54_720, 146_880, 207_360, 120_960]),
    ],
    ids=["Connect Four", "Othello", "Hex"],
)
def test_the_known_counts_of_sequences_hold(env, counts):
    assert [count for count, _ in sequences(env, len(counts))] == counts


@pytest.mark.slow
def test_the_second_player_wins_othello_of_size_four(key):
    """OpenSpiel has no other size, but this one is solved: it has 60,060 games."""
    results = np.concatenate([ends for _, ends in sequences(Othello(4), 17)])
    assert [np.sum(results == result) for result in (1, -1, 0)] == [24_632, 30_116, 5_312]


ILLEGAL = {
    "TicTacToe-v0": [4, 4],
    "ConnectFour-v0": [0] * 7,
    "Othello-v0": [64],
    "Hex-v0": [7, 8, 7],
    "Go-v0": [1, 80, 9, 0],
}


@pytest.mark.parametrize("id", ILLEGAL)
def test_an_illegal_move_loses_and_leaves_the_board_as_it_was(id):
    moves = ILLEGAL[id]
    seen = jax.device_get(oracle.played(jaxenv.make(id), np.int32([[*moves, 0]]).T))
    assert seen.terminated[:, 0].tolist() == [False] * len(moves) + [True]
    assert seen.reward[-1, 0].tolist() == ([-1, 1] if len(moves) % 2 else [1, -1])
    assert (seen.observation[-1, ..., :2] == seen.observation[-2, ..., 1::-1]).all()


def test_an_illegal_move_raises_if_checked(key):
    env = TicTacToe(checked=True)
    state, _ = env.step(key, env.reset(key)[0], 4)
    with pytest.raises(jaxenv.SpecError, match="mask allows"):
        env.step(key, state, 4)
    with pytest.raises(Exception, match="mask allows"):
        jax.block_until_ready(jax.jit(env.step)(key, state, 4))


def test_hex_shows_the_side_and_the_chance_to_swap():
    seen = oracle.played(Hex(3, swap=True), np.int32([[1, 9, 0, 0]]).T).observation[:, 0]
    assert (seen[..., 2:] == np.array([[0, 0], [1, 1], [0, 0], [1, 0]], bool)[:, None, None]).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ConnectFour(3, 3), "no line of 4"),
        (lambda: Othello(7), "one of"),
        (lambda: Go(20), "at most 19"),
        (lambda: Hex(1), "at least 2"),
    ],
)
def test_impossible_sizes_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
