import numpy as np

from jaxenv.envs.minatar import Asterix
from jaxenv.envs.minatar.asterix import TICKETS, AsterixWorld, Objects
from tests.envs.minatar.oracle import STEPS, Pairing, below, hex_digits, hex_word, lucks
from tests.envs.original import assert_frequencies

MOVES = {0: (0, 0), 1: (-1, 0), 2: (0, -1), 3: (1, 0), 4: (0, 1)}


class Paired(Pairing):
    name = "asterix"

    def attributes(self, world):
        objects = zip(range(1, 9), *map(hex_digits, world.objects), strict=True)
        rising = self.ramping and world.level < 9
        return {
            "player_x": world.column,
            "player_y": world.row,
            "entities": [[x - 1, y, right, gold] if x else None for y, x, right, gold in objects],
            "spawn_timer": world.arrival_wait,
            "move_timer": world.march_wait,
            "spawn_speed": 10 - world.level,
            "move_speed": [5, 5, 4, 4, 3, 3, 2, 2, 1, 1][world.level],
            "ramp_index": world.level,
            "ramp_timer": world.level_wait - 1 if rising else 100,
        }

    def step_answers(self, luck):
        return [below(luck.rightward), below(luck.gold), lambda n: luck.ticket * n // TICKETS]


def keep_clear_and_seek_gold(game, rng):
    def worth(action):
        x, y = game.player_x + MOVES[action][0], game.player_y + MOVES[action][1]
        if not (1 <= y <= 8 and 1 <= x <= 8):
            return -1000
        value = -0.3 * abs(x - 4.5) - 0.1 * abs(y - 4.5) + 0.2 * (action == 0)
        for column, row, right, gold in filter(None, game.entities):
            ahead = (x - column) * (1 if right else -1)
            if gold:
                value += 1 / (1 + abs(ahead) + abs(row - y))
            elif row == y and ahead >= 0:
                value -= 100 / (1 + ahead) ** 3
            elif row == y + MOVES[action][1] and 0 <= ahead <= 1:
                value -= 10
        return value

    return max(MOVES, key=worth)


def test_replays_match_up_to_the_top_level_and_full_rows():
    steps = Paired(Asterix()).replay(keep_clear_and_seek_gold)
    assert sum(s.world.level == 9 for s in steps) > 102
    assert any(
        all(hex_digits(s.before.objects.places)) and not s.before.arrival_wait for s in steps
    )
    assert sum(s.reward for s in steps) > 100
    assert any(s.over for s in steps)


def test_single_steps_match_without_ramping():
    rng = np.random.default_rng(0)

    def world():
        places = rng.integers(1, 11, 8) * (rng.random(8) < 1.2 * rng.random())
        objects = Objects(*map(hex_word, [places, *rng.integers(2, size=(2, 8))]))
        row, column, *clocks = rng.integers([8, 10, 2, 2, 2, 10]).tolist()
        return AsterixWorld(row + 1, column, objects, *clocks)

    env = Asterix(sticky_action_prob=0.3, minimal_actions=False, difficulty_ramping=False)
    steps = Paired(env).single_steps([world() for _ in range(STEPS)])
    assert sum(s.over for s in steps) > 100
    assert sum(s.reward for s in steps) > 100


def test_an_arrival_has_an_independent_side_kind_and_row():
    luck = lucks(Asterix)
    for empty_rows in range(1, 9):
        row = luck.ticket * empty_rows // TICKETS
        assert_frequencies(4 * row + 2 * luck.rightward + luck.gold, [2, 1] * 2 * empty_rows)
        assert TICKETS % empty_rows == 0
