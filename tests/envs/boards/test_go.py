"""The rules of Go by named positions, on a board of five by five. OpenSpiel confirms each."""

import jax
import numpy as np
import pyspiel
import pytest

from jaxenv.envs import Go
from jaxenv.envs.boards.rules.cells import Cells
from jaxenv.envs.boards.rules.go import _hashed
from tests.envs.boards import oracle

SIZE, PASS, LONGEST = 5, 25, 50
# Black has b1, a2 and b3, and white c1, d2, c3 and b2. Black can take b2 at c2.
KO = "b1 c1 a2 d2 b3 c3 pass b2"
# Each side has a wall, black on the c file and white on the d file.
WALLS = "c1 d1 c2 d2 c3 d3 c4 d4 c5 d5"


def point(name):
    return PASS if name == "pass" else SIZE * (int(name[1]) - 1) + "abcde".index(name[0])


def history_of(text, komi=7.5):
    moves = list(map(point, text.split()))
    actions = np.int32([moves + [PASS] * (LONGEST + 1 - len(moves))]).T
    seen = jax.device_get(oracle.played(Go(SIZE, komi), actions))
    seen = jax.tree.map(lambda rows: rows[: len(moves) + 1, 0], seen)
    state = pyspiel.load_game("go", {"board_size": SIZE, "komi": float(komi)}).new_initial_state()
    for move in moves:
        state.apply_action(move)
    assert np.flatnonzero(seen.action_mask[-1]).tolist() == state.legal_actions()
    assert seen.reward[-1].tolist() == state.returns()
    return seen


def after(text, komi=7.5):
    return jax.tree.map(lambda rows: rows[-1], history_of(text, komi))


def stones(timestep, plane):
    return {"abcde"[x] + str(y + 1) for y, x in np.argwhere(timestep.observation[..., plane])}


@pytest.mark.parametrize(
    ("moves", "left"),
    [
        pytest.param("a2 a1 b1", set(), id="a stone in the corner"),
        pytest.param("a2 a1 b2 b1 pass e5 c1", {"e5"}, id="a chain on the edge"),
        pytest.param("a2 a1 c2 c1 d1 pass b1", set(), id="two chains at once"),
        pytest.param("a3 a2 b2 b1 c1 pass a1", set(), id="from a point with no liberty"),
    ],
)
def test_captures(moves, left):
    assert stones(after(moves), 0) == left


@pytest.mark.parametrize(
    ("moves", "move", "is_legal"),
    [
        pytest.param("a2 pass b1", "a1", False, id="suicide of a stone"),
        pytest.param("a2 a1 b2 pass c1", "b1", False, id="suicide of a chain"),
        pytest.param("a2 pass b1 e5", "a1", True, id="filling one's own eye"),
        pytest.param(f"{KO} c2", "b2", False, id="retaking a ko at once"),
        pytest.param(f"{KO} c2 e5 e4", "b2", True, id="retaking it after a threat"),
        pytest.param(f"{KO} c2 pass", "b2", True, id="filling it"),
        pytest.param("a2 a1 pass c2 b2 b1 pass d1 c1", "b1", True, id="retaking after two stones"),
        pytest.param("a2 a3 b1 b2 a1 c2 pass d1 pass", "c1", True, id="taking a chain in atari"),
    ],
)
def test_what_is_legal(moves, move, is_legal):
    assert after(moves).action_mask[point(move)] == is_legal


def test_sending_two_and_returning_one_repeats_the_board_and_draws():
    end = after("a2 c2 b2 d1 pass b1 pass a1 c1 b1")
    assert end.terminated
    assert end.reward.tolist() == [0, 0]


def test_only_two_passes_in_a_row_end_the_game():
    ends = history_of("pass a1 pass b1 pass pass").terminated
    assert ends.tolist() == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("moves", "komi", "black"),
    [
        pytest.param("", 7.5, -1, id="an empty board goes by komi"),
        pytest.param("c3", 24.5, 1, id="one stone owns the board"),
        pytest.param(WALLS, 4.5, 1, id="fifteen to ten"),
        pytest.param(WALLS, 5, 0, id="a tie"),
        pytest.param(WALLS, 5.5, -1, id="lost by half a point"),
        pytest.param(
            f"{WALLS} pass a3", -6, 0, id="no stone is dead, and shared points are neutral"
        ),
    ],
)
def test_scoring(moves, komi, black):
    assert after(f"{moves} pass pass", komi).reward.tolist() == [black, -black]


def test_the_observation_shows_eight_positions_from_the_movers_side():
    seen = history_of(f"{KO} c2 e5 e4").observation
    for time, planes in enumerate(seen):
        assert (planes[..., -1] == time % 2).all()
        for age in range(8):
            then = seen[max(time - age, 0), ..., :2]
            assert (planes[..., 2 * age : 2 * age + 2] == then[..., :: (-1) ** age]).all()


def test_boards_that_differ_in_a_few_stones_have_hashes_that_collide_only_by_chance():
    n, rng = 2**18, np.random.default_rng(0)
    boards = np.unique(np.uint32(1) << rng.integers(32, size=(n, 6), dtype=np.uint32), axis=0).T
    halves = jax.jit(_hashed)(Cells(tuple(boards[:3])), Cells(tuple(boards[3:])))
    assert len(np.unique(np.column_stack(halves), axis=0)) == boards.shape[1]
    for half in halves:  # Eight pairs are expected among so many numbers of 32 bits.
        assert boards.shape[1] - len(np.unique(half)) < 24
