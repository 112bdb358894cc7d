import numpy as np
import pytest

from jaxenv.envs.minatar import SpaceInvaders
from jaxenv.envs.minatar.space_invaders import Bullet, SpaceInvadersWorld, Wave
from tests.envs.minatar.oracle import STEPS, Pairing, grid


class Paired(Pairing):
    name = "space_invaders"

    def attributes(self, world):
        alive, top, left = world.wave
        aliens = [((top + i // 6) % 10, left + i % 6) for i in range(24) if alive >> i & 1]
        return {
            "pos": world.cannon,
            "alien_map": grid(aliens),
            "f_bullet_map": grid(world.own_bullets),
            "e_bullet_map": grid([world.alien_bullet]),
            "alien_dir": 1 if world.rightward else -1,
            "shot_timer": world.shot_wait,
            "alien_move_timer": world.march_wait,
            "alien_shot_timer": world.alien_shot_wait,
            "ramp_index": world.level,
            "enemy_move_interval": 12 - world.level,
        }


def columns_that_hit(game, delay):
    """Return from where a shot fired after `delay` steps would meet an alien."""
    aliens = np.argwhere(game.alien_map).tolist()
    direction, wait, columns = game.alien_dir, game.alien_move_timer, set()
    for step in range(delay + 9):
        if wait == 0:
            wait = min(game.enemy_move_interval, len(aliens))
            if any(not 0 <= x + direction <= 9 for _, x in aliens):
                aliens, direction = [(y + 1, x) for y, x in aliens], -direction
            else:
                aliens = [(y, x + direction) for y, x in aliens]
        wait -= 1
        columns.update(x for y, x in aliens if y == 8 - step + delay and step >= delay)
    return columns


def dodge_and_lead_the_target(game, rng):
    threatened = game.e_bullet_map[6:9].any(axis=0)
    if threatened[game.pos]:
        return 1 if game.pos > 4 else 3
    targets = columns_that_hit(game, game.shot_timer) or {4}
    target = min(targets, key=lambda x: abs(x - game.pos))
    if target == game.pos:
        return 5
    step = 1 if target > game.pos else -1
    return 0 if threatened[game.pos + step] else 2 + step


def test_replays_match_past_the_top_level():
    steps = Paired(SpaceInvaders()).replay(dodge_and_lead_the_target)
    assert any(s.before.level == 6 and s.world.wave.alive > s.before.wave.alive for s in steps)
    assert any(s.over for s in steps)


@pytest.mark.slow
def test_single_steps_match_without_ramping():
    rng = np.random.default_rng(0)

    def world():
        aliens = rng.integers(24, size=rng.choice([1, 2, 5, 30])).tolist()
        files = [i % 6 for i in aliens]
        top, left = rng.integers(
            [0, -min(files)], [10 - max(aliens) // 6, 10 - max(files)]
        ).tolist()
        wave = Wave(sum(1 << i for i in set(aliens)), top, left)
        cannon, *columns, row, falling_row, level = rng.integers([10] * 4 + [9, 10, 7]).tolist()
        rightward, *waits = rng.integers(2, size=4).tolist()
        # The bullets are as old as the waits allow.
        own = Bullet(max(row - 5, -1), columns[0]), Bullet(row, columns[1])
        shot_wait = max(row - 4, waits[0])
        falling = Bullet(falling_row if waits[2] else 9, columns[2])
        return SpaceInvadersWorld(
            cannon, own, falling, wave, rightward, shot_wait, *waits[1:], level
        )

    env = SpaceInvaders(sticky_action_prob=0.3, minimal_actions=False, difficulty_ramping=False)
    steps = Paired(env).single_steps([world() for _ in range(STEPS)])
    assert (
        sum(s.world.wave.top + (s.world.wave.alive.bit_length() - 1) // 6 > 9 for s in steps) > 50
    )
    assert any(s.reward and s.world.wave.alive == 2**24 - 1 for s in steps)
