"""2048 against a plain loop."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.envs.games import Game2048
from tests.envs.original import assert_frequencies, step_each


def slide(board, action):
    """Return the board of exponents after a move up, right, down or left, and the score."""
    result, score = np.zeros_like(board), 0
    lines, new_lines = (np.rot90(x, action + 1) for x in (board, result))
    for line, new_line in zip(lines, new_lines, strict=True):
        waiting, placed = [int(tile) for tile in line if tile], []
        while waiting:
            tile = waiting.pop(0)
            if waiting[:1] == [tile] and tile < 31:
                tile = waiting.pop(0) + 1
                score += 2**tile
            placed.append(tile)
        new_line[: len(placed)] = placed
    return result, score


def allowed(board):
    return [(slide(board, action)[0] != board).any() for action in range(4)]


def packed(boards):
    rows = (boards << 5 * np.arange(boards.shape[-1])).sum(axis=-1).astype(np.uint32)
    return tuple(rows.T)


def test_the_plain_loop_knows_the_rules():
    board = np.array([[1, 1, 1, 0], [1, 1, 2, 0], [2, 2, 2, 2], [0, 3, 0, 3]])
    left, score = slide(board, 3)
    assert left.tolist() == [[2, 1, 0, 0], [2, 2, 0, 0], [3, 3, 0, 0], [4, 0, 0, 0]]
    assert score == 4 + 4 + 16 + 16
    assert slide(board, 0)[0][:, 0].tolist() == [2, 2, 0, 0]


@pytest.mark.parametrize("size", [2, 4, 6])
def test_steps_equal_a_plain_loop(size):
    rng, n = np.random.default_rng(0), 1500
    lowest, variety = rng.integers(1, 32, (n, 1, 1)), rng.choice([2, 4, 31], (n, 1, 1))
    boards = 1 + (lowest + rng.integers(0, variety, (n, size, size))) % 31
    boards *= rng.random(boards.shape) >= rng.choice([0, 0.05, 0.3, 0.8], (n, 1, 1))
    actions = rng.integers(4, size=n)
    _, timestep = step_each(Game2048(size), packed(boards), actions)
    for i, after in enumerate(timestep.observation):
        slid, score = slide(boards[i], actions[i])
        new = after != slid
        assert new.sum() == (slid != boards[i]).any()
        assert not slid[new].any()
        assert set(after[new]) <= {1, 2}
        assert timestep.reward[i] == pytest.approx(score, rel=1e-6)
        mask = allowed(after)
        assert timestep.action_mask[i].tolist() == mask
        assert timestep.terminated[i] == (not any(mask))
    assert 0 < timestep.terminated.sum() < n


@pytest.mark.parametrize("four_probability", [0.1, 0.0, 1.0])
def test_a_new_tile_is_on_a_uniform_empty_cell(four_probability):
    board, n = np.array([[0, 3, 0, 4], [5, 6, 7, 8], [0, 0, 0, 0], [9, 0, 9, 3]]), 20_000
    env = Game2048(four_probability=four_probability)
    _, timestep = step_each(env, packed(np.tile(board, (n, 1, 1))), np.full(n, 3))
    slid = slide(board, 3)[0]
    new = (timestep.observation - slid).reshape(n, -1)
    chances = np.outer(slid == 0, [1 - four_probability, four_probability])
    assert_frequencies(2 * new.argmax(axis=1) + new.max(axis=1) - 1, chances.ravel())


def test_a_game_starts_with_two_tiles(key):
    boards = np.reshape(jaxenv.Batch(Game2048(), 20_000).reset(key)[1].observation, (-1, 16))
    assert ((boards > 0).sum(axis=1) == 2).all()
    first, second = np.nonzero(boards)[1].reshape(-1, 2).T
    assert_frequencies(16 * first + second, np.triu(np.ones((16, 16)), 1).ravel())
    assert_frequencies(boards[boards > 0], [0, 0.9, 0.1])


def test_every_tile_has_its_own_picture():
    boards = np.zeros((32, 2, 2), int)
    boards[:, 0, 1] = np.arange(32)
    pictures = jax.jit(jax.vmap(Game2048(2).render))(packed(boards))
    assert len({picture.tobytes() for picture in np.asarray(pictures)}) == 32
