import collections

import numpy as np
import pytest

from jaxenv.envs.minatar import Seaquest
from jaxenv.envs.minatar.seaquest import Diver, Mover
from tests.envs.minatar.oracle import STEPS, Pairing, below, lucks
from tests.envs.original import assert_frequencies

MOVES = {0: (0, 0), 1: (-1, 0), 2: (0, -1), 3: (1, 0), 4: (0, 1), 5: (0, 0)}


def slots(word):
    return [slot for slot in range(32) if word >> slot & 1]


def value(counters, slot):
    return sum((word >> slot & 1) << place for place, word in enumerate(counters.places))


def record(enemies, slot, columns, *clocks):
    place = [value(columns, slot), value(enemies.depths, slot) + 1, enemies.rightward >> slot & 1]
    return place + [value(clock, slot) for clock in clocks]


def fish_and_subs(enemies):
    fish, subs = slots(enemies.alive & ~enemies.subs), slots(enemies.alive & enemies.subs)
    return (
        [record(enemies, slot, enemies.columns, enemies.waits) for slot in fish],
        [record(enemies, slot, enemies.columns, enemies.waits, enemies.reloads) for slot in subs],
    )


class Paired(Pairing):
    name = "seaquest"

    def attributes(self, world):
        enemies = world.enemies
        fish, subs = fish_and_subs(enemies)
        shots = [record(enemies, slot, enemies.bullet_columns) for slot in slots(enemies.bullets)]
        return {
            "sub_x": world.player.column,
            "sub_y": world.player.row,
            "sub_or": world.player.rightward,
            "surface": world.player.row == 0,
            "oxygen": world.oxygen,
            "diver_count": world.rescued,
            "f_bullets": [[x, y, right] for y, x, right in world.bullets[::-1] if y >= 0],
            "divers": [[x, y, right, wait] for (y, x, right), wait in world.divers[::-1] if y >= 0],
            "e_fish": fish,
            "e_subs": subs,
            "e_bullets": sorted(shots),
            "shot_timer": world.shot_wait,
            "e_spawn_timer": world.enemy_wait,
            "d_spawn_timer": world.diver_wait,
            "e_spawn_speed": 20 - world.level,
            "move_speed": [5, 5, 4, 4, 3, 3, 2][min(world.level, 6)],
            "ramp_index": world.level,
        }

    def their_attribute(self, name):
        found = super().their_attribute(name)
        if name == "surface" and self.original.env.terminal:
            # The original does not note a return that ends the game.
            return self.original.env.sub_y == 0
        return sorted(found) if name == "e_bullets" else found

    def step_answers(self, luck):
        game = self.original.env
        enemy = [below(luck.enemy.rightward), below(luck.is_sub), luck.enemy.row]
        diver = [below(luck.diver.rightward), luck.diver.row]
        return enemy * (game.e_spawn_timer == 0) + diver * (game.d_spawn_timer == 0)


def rescue_then_fight(game, rng):
    """Deliver six divers, bob up to the top level on a negative count, then dive into the crowd."""
    x, y = game.sub_x, game.sub_y
    enemies = game.e_fish + game.e_subs
    if y == 0 and game.ramp_index == 19 and rng.random() < 0.97:
        return 5
    bobbing = game.diver_count < 0 and game.ramp_index < 19
    if game.diver_count == 6 or (game.diver_count and game.oxygen < 15) or (bobbing and y):
        goal = x, 0
    else:
        goal = min(game.divers, key=lambda d: abs(d[0] - x) + abs(d[1] - y), default=(5, 4))

    def worth(action):
        column, row = min(max(x + MOVES[action][0], 0), 9), min(y + MOVES[action][1], 8)
        value = -abs(column - goal[0]) - abs(row - goal[1]) - 20 * (row <= 0 < goal[1])
        for reach, threats in (1, enemies), (3, game.e_bullets):
            for other, other_row, right, *_ in threats:
                value -= 50 * (
                    other_row == row and 0 <= (column - other) * (2 * right - 1) <= reach
                )
        in_line = any(e[1] == y and (e[0] > x) == game.sub_or for e in enemies)
        return value + 3 * (action == 5 and in_line and game.shot_timer == 0) + rng.random()

    return max(MOVES, key=worth)


@pytest.fixture(scope="module")
def replay():
    return Paired(Seaquest()).replay(rescue_then_fight)


def most_in_a_cell(enemies):
    fish, subs = fish_and_subs(enemies)
    return max(collections.Counter((x, y) for x, y, *_ in fish + subs).values(), default=0)


def test_replays_match_through_rescues_to_a_crowded_top_level(replay):
    assert any(s.before.rescued == 6 and s.world.rescued == -1 and s.reward for s in replay)
    assert min(s.world.rescued for s in replay) < -10
    late = [s for s in replay if s.world.level == 19]
    assert sum(s.reward for s in late) > 10
    assert max(len(slots(s.world.enemies.alive)) for s in late) >= 22
    assert max(most_in_a_cell(s.world.enemies) for s in late) == 3


@pytest.mark.slow
def test_single_steps_match_without_ramping(replay):
    """The enemies are as play left them, and all else is put among them at random."""
    rng = np.random.default_rng(0)
    seas = [s.world for s in replay if s.world.level == 19] + [s.world for s in replay[::8]]

    def world():
        sea = seas[rng.integers(len(seas))]
        row, column, *picks = rng.integers([9, 10, 2, 5, 4, 2, 2, 2, 2, 2]).tolist()
        rightward = column == 9 or (column > 0 and bool(picks[0]))
        player = Mover(row, column, rightward)
        # Away from the player's row, which its bullets have outrun it in.
        bullet_rows = rng.permutation([y for y in range(-1, 9) if abs(y - row) > 1])[:2].tolist()
        newer, older = (Mover(y, int(rng.integers(10)), rng.random() < 0.5) for y in bullet_rows)
        divers = (
            Diver(Mover(max(row, 1), max(column - picks[3], 0), True), picks[4]),
            Diver(Mover(max(row, 1), min(column + picks[5], 9), False), picks[6]),
        )
        shot_wait = picks[7]
        return sea._replace(
            player=player,
            bullets=(newer, older if shot_wait else older._replace(row=-1)),
            divers=divers,
            oxygen=[0, 1, 59, 60, 199][picks[1]],
            rescued=[-2, 0, 5, 6][picks[2]],
            shot_wait=shot_wait,
            diver_wait=1,
        )

    env = Seaquest(sticky_action_prob=0.3, difficulty_ramping=False)
    steps = Paired(env).single_steps([world() for _ in range(STEPS)])
    assert any(s.reward == 2 for s in steps)
    assert any(s.world.oxygen == -1 for s in steps)
    assert any(s.over and s.world.rescued == -1 and s.world.player.row == 0 for s in steps)


def test_arrivals_have_independent_sides_rows_and_kinds():
    enemy, is_sub, diver = lucks(Seaquest)
    entries = [2 * (mover.row - 1) + mover.rightward for mover in (enemy, diver)]
    assert_frequencies(32 * entries[0] + 2 * entries[1] + is_sub, [2, 1] * 256)
