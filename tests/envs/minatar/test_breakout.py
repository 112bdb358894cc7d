import numpy as np

from jaxenv.envs.minatar import Breakout
from jaxenv.envs.minatar.breakout import WALL, BreakoutWorld
from tests.envs.minatar.oracle import STEPS, Pairing, grid, starts
from tests.envs.original import assert_frequencies


class Paired(Pairing):
    name = "breakout"

    def attributes(self, world):
        return {
            "pos": world.paddle,
            "ball_x": world.column,
            "ball_y": world.row,
            "ball_dir": [[0, 1], [3, 2]][world.downward][world.rightward],
            "last_x": world.last_column,
            "last_y": world.last_row,
            "brick_map": grid((1 + i % 3, i // 3) for i in range(30) if world.bricks >> i & 1),
            "strike": world.met_brick,
        }

    def start_answers(self, world):
        return [0 if world.column == 0 else 1]


def wait_under_the_ball(game, rng):
    """Now and then offer the paddle's corner, so that the ball does not settle into a loop."""
    target = 4
    if game.ball_dir >= 2:
        fall = 8 - game.ball_y + (game.ball_y == 8 and rng.random() < 0.3)
        unfolded = (game.ball_x + (1 if game.ball_dir == 2 else -1) * fall) % 20
        target = min(unfolded, 19 - unfolded)
    return 0 if target == game.pos else 1 if target < game.pos else 3


def test_replays_match_through_rebuilt_walls():
    steps = Paired(Breakout()).replay(wait_under_the_ball)
    assert sum(s.before.bricks == 0 and s.world.bricks == WALL for s in steps) >= 3
    assert any(s.before.met_brick and s.world.met_brick for s in steps)
    assert any(s.over for s in steps)


def test_single_steps_match():
    rng = np.random.default_rng(0)

    def world():
        paddle, row, column = rng.integers([10, 9, 10]).tolist()
        down, right, met_brick = (rng.random(3) < 0.5).tolist()
        bricks = int(rng.choice([0, rng.integers(WALL), 1 << rng.integers(30)]))
        return BreakoutWorld(paddle, row, column, down, right, 0, 0, bricks, met_brick)

    env = Breakout(sticky_action_prob=0.3, minimal_actions=False)
    steps = Paired(env).single_steps([world() for _ in range(STEPS)])
    assert any(s.over and s.before.bricks == 0 for s in steps)
    assert any(s.reward and s.world.bricks == 0 for s in steps)


def test_the_ball_starts_on_either_side_equally():
    assert_frequencies(starts(Breakout).column, [1, *[0] * 8, 1])
