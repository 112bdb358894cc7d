import itertools

import numpy as np
import pytest

from jaxenv.envs.minatar import Freeway
from jaxenv.envs.minatar.freeway import Deal, FreewayWorld
from tests.envs.minatar.oracle import STEPS, Pairing, hex_digits, hex_word, lucks, starts
from tests.envs.original import assert_frequencies


class Paired(Pairing):
    name = "freeway"

    def attributes(self, world):
        words = world.car_columns, world.car_waits, *world.deal
        cars = zip(range(1, 9), *map(hex_digits, words), strict=True)
        return {
            "pos": world.row,
            "move_timer": world.hop_wait,
            "cars": [[x, y, wait, k if right else -k] for y, x, wait, k, right in cars],
            "terminate_timer": world.steps_left - 1,
        }

    def start_answers(self, world):
        return self.step_answers(world.deal)

    def step_answers(self, luck):
        return [np.array(hex_digits(luck.rests)), np.array(hex_digits(luck.rightward), float)]


def mostly_up(game, rng):
    return [2, 2, 2, 2, 2, 2, 0, 4][rng.integers(8)]


def test_replays_match_through_crossings_to_the_last_step():
    steps = Paired(Freeway()).replay(mostly_up)
    assert [t + 1 for t, s in enumerate(steps) if s.over] == [2501, 5002, 7503]
    assert sum(s.reward for s in steps) > 30
    assert sum(s.before.row < 8 and s.world.row == 9 and not s.reward for s in steps) > 30


def test_single_steps_match():
    rng = np.random.default_rng(0)

    def world():
        columns, waits, rests, rightward = rng.integers([[10], [3], [5], [2]], size=(4, 8))
        row, hop_wait, steps_left = rng.integers([1, 0, 1], [10, 2, 20]).tolist()
        deal = Deal(hex_word(rests + 1), hex_word(rightward))
        return FreewayWorld(row, hop_wait, deal, hex_word(columns), hex_word(waits), steps_left)

    env = Freeway(sticky_action_prob=0.3, minimal_actions=False)
    steps = Paired(env).single_steps([world() for _ in range(STEPS)])
    assert any(s.over and s.reward for s in steps)


@pytest.mark.parametrize("deals", [lambda: starts(Freeway).deal, lambda: lucks(Freeway)])
def test_each_pair_of_cars_is_dealt_uniformly_and_independently(deals):
    rests, rightward = map(hex_digits, deals())
    cars = [2 * (k - 1) + right for k, right in zip(rests, rightward, strict=True)]
    for first, second in itertools.combinations(cars, 2):
        assert_frequencies(10 * first + second, np.ones(100))
