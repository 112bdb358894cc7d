"""Reading, checking, drawing and mutating a maze's level."""

import jax
import numpy as np
import pytest
from scipy import ndimage

import jaxenv
from jaxenv.cli import flags
from jaxenv.envs import Maze, MazeLevel
from tests.envs.original import assert_frequencies

TEXT = "#####\n#.#G#\n#^..#\n#####"
WALLS = np.array([[cell == "#" for cell in row] for row in TEXT.split()])
LEVEL = MazeLevel(WALLS, start=(1, 2), direction=3, goal=(3, 1))


def assert_same(one, other):
    jax.tree.map(lambda *pair: np.testing.assert_array_equal(*pair, strict=True), one, other)


@pytest.mark.parametrize(
    "typed",
    [
        TEXT,
        TEXT.replace("\n", "\r\n") + "\r\n",
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        "\n    " + TEXT.replace("\n", "\n    ") + "\n    ",
        TEXT.replace("\n", " \t\n\n"),
        "\ufeff\r\n\t" + TEXT.replace("\n", "  \r\n\t") + "  \r\n\r\n",
        TEXT.replace("\n", "\n    "),
        "\n  " + TEXT.replace("\n", " / ") + "\n\n",
        TEXT.lower(),
        " ".join(TEXT),
        TEXT.split(),
        flags.value(TEXT.replace("\n", "/")),
        flags.value(TEXT.replace("\n", r"\n")),
    ],
)
def test_text_as_people_type_it_gives_the_level(typed):
    assert_same(jaxenv.make("Maze-v0", level=typed).level, Maze(level=LEVEL).level)


def test_a_level_prints_as_it_is_read_and_is_filled_up_with_wall():
    assert Maze(size=5, level=TEXT).level.to_text() == TEXT + "\n#####"
    assert Maze(level="S.G").replace(size=5).level.to_text() == ">.G##" + "\n#####" * 4
    for direction, arrow in enumerate(">v<^"):
        level = Maze(level=f"G{arrow}").level
        assert level.direction == direction
        assert_same(Maze(level=level.to_text()).level, level)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("\n####\n#>G##\n####", r"rectangle, but line 3 \('#>G##'\) has 5 cells and line 2"),
        ("####\r\n#>G#\r\n#x.#", "'x' at cell 2 of line 3"),
        ("#####\n#> G#", "' ' at cell 3 of line 2"),
        (" #G\n>. ", "' ' at cell 1 of line 1"),
        ("> G", "' ' at cell 2 of line 1"),
        ("\n..\n.G", "no start in lines 2 to 3"),
        (">.", "no goal in line 1"),
        (">.\n.G\nv.", "second start in line 3 .* first is in line 1"),
        (">./GG", "second goal in line 2"),
        (">G" + "\n.." * 19, "too large for size=15 at line 16 .* pass size=20"),
        (">G" + "." * 40, "too large for size=15 at line 1 .* no size is above 32"),
        pytest.param("." * 10**7, "over 65,536 characters", id="huge"),
        (" \n", "empty"),
    ],
)
def test_malformed_text_names_its_line(typed, cause):
    with pytest.raises(ValueError, match=cause):
        Maze().replace(level=typed)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"start": (2, 1)}, r"start is \[2, 1\], which is an \(x, y\) in a wall"),
        ({"goal": (0, 0)}, "goal .* in a wall"),
        ({"start": (-1, 1)}, "off the grid"),
        ({"goal": (1, 4)}, "off the grid of 5 by 4"),
        ({"goal": (2**32 + 3, 1)}, "off the grid"),
        ({"goal": (1, 2)}, "also the start"),
        ({"direction": 4}, "not 0, 1, 2 or 3"),
        ({"start": (1.5, 2)}, "whole numbers"),
        ({"start": (1, 2, 3)}, r"shape \(2,\)"),
        ({"walls": 2 * WALLS}, "only bools"),
        ({"walls": [[0], [0, 1]]}, "not a regular array"),
        ({"walls": WALLS[None]}, "per_env"),
        ({"walls": np.zeros((16, 5), bool)}, "too large for size=15"),
    ],
)
def test_impossible_arrays_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Maze(level=LEVEL.replace(**changes))


def test_parts_and_lanes_are_checked_too():
    env = Maze(size=5, level=TEXT)
    with pytest.raises(ValueError, match="in a wall"):
        env.replace(**{"level.goal": (2, 1)})
    with pytest.raises(ValueError, match="too large for size=9"):
        Maze().replace(size=9)
    goals = np.array([[3, 1], [2, 1]])
    with pytest.raises(ValueError, match=r"goal in lane 1 is \[2, 1\]"):
        jaxenv.Batch(env, 2, per_env={"level.goal": goals})
    with pytest.raises(ValueError, match="goal in lane 1"):
        jaxenv.Batch(env, 2, per_env={"level": [env.level, env.level.replace(goal=goals[1])]})
    batch = jaxenv.Batch(
        env, 2, per_env={"level.goal": goals, "level.walls": np.zeros((2, 5, 5), bool)}
    )
    assert batch.per_env["level.goal"].shape == (2, 2)
    with pytest.raises(ValueError, match="cannot vary while it is None"):
        jaxenv.Batch(env.replace(level=None), 2, per_env={"level": [TEXT, TEXT]})
    levels = jax.tree.map(lambda part: np.stack([part, part]), env.level)
    with pytest.raises(ValueError, match=r"use jax\.vmap"):
        levels.shortest_path()


def regions_of(walls):
    return ndimage.label(~walls)[0]


def assert_solvable(levels, size):
    n = len(levels.walls)
    jaxenv.Batch(Maze(size=size), n, per_env={"level": levels})  # This refuses an impossible one.
    for walls, start, goal in zip(levels.walls, levels.start, levels.goal, strict=True):
        regions = regions_of(walls)
        assert regions[start[1], start[0]] == regions[goal[1], goal[0]] > 0


def test_the_default_level_is_solvable_at_every_size():
    for size in range(5, 33):
        assert_solvable(jax.tree.map(lambda x: np.array([x]), Maze(size=size).level), size)


@pytest.mark.parametrize("size", [7, pytest.param(32, marks=pytest.mark.exhaustive)])
def test_random_levels_are_solvable_and_as_likely_as_stated(key, size):
    draw = jax.vmap(lambda key, density: Maze(size=size, density=density).random_level(key))
    n, side = 1500, size - 2
    everything = draw(jax.random.split(key, 3 * n), np.float32([0, 0.3, 1]).repeat(n))
    empty, usual, full = (
        jax.tree.map(lambda x, i=i: x[i * n :][:n], jax.device_get(everything)) for i in range(3)
    )
    for levels in empty, usual, full:
        assert_solvable(levels, size)
        assert levels.walls[:, [0, -1]].all()
        assert levels.walls[:, :, [0, -1]].all()
    assert not empty.walls[:, 1:-1, 1:-1].any()
    assert ((~full.walls).sum(axis=(1, 2)) == 2).all()
    shares = usual.walls[:, 1:-1, 1:-1].mean(axis=0)
    np.testing.assert_allclose(shares, 0.3 * (1 - 1 / side**2), atol=0.05)
    for place in usual.start, empty.goal:
        assert_frequencies((place - 1) @ [1, side], np.ones(side**2))
    assert_frequencies(usual.direction, np.ones(4))


def test_mutants_stay_close_and_are_solvable_even_if_their_parent_is_not(key):
    parents = [
        Maze(size=7, level=text).level
        for text in (TEXT, ">#G", "######G" + "/#######" * 5 + "/######<")
    ]
    levels = jax.tree.map(lambda *parts: np.stack(parts).repeat(100, axis=0), *parents)
    mutate, moved = jax.jit(jax.vmap(lambda level, key: level.mutate(key, edits=2))), set()
    for generation in range(6):
        keys = jax.random.split(jax.random.fold_in(key, generation), 300)
        before, levels = levels, jax.device_get(mutate(levels, keys))
        assert_solvable(levels, 7)
        changes = (levels.walls != before.walls).sum(axis=(1, 2))
        assert changes.max() <= 3  # One more than the edits, for a start that is walled in.
        assert changes.mean() > 1.4
        moved |= {n for n in vars(levels) if (getattr(levels, n) != getattr(before, n)).any()}
    assert (levels.goal == before.goal).all(axis=1).mean() > 0.5
    assert moved == {"walls", "start", "direction", "goal"}
    with pytest.raises(ValueError, match="edits"):
        parents[0].mutate(key, edits=1.5)
