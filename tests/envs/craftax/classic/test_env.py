"""The options, the picture, the constants and the measures."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.core.struct import parameters
from jaxenv.envs import CraftaxClassic
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import Kind
from jaxenv.envs.craftax.tiles import tiles
from tests.envs.craftax.classic.scenes import crowded
from tests.envs.original import running

ENV = CraftaxClassic()


@pytest.fixture(scope="module")
def games():
    return crowded(ENV, 128)


def observed(games, **options):
    return jax.device_get(jax.jit(jax.vmap(ENV.replace(**options).observe))(games))


def test_the_integers_hold_all_that_the_floats_do(games):
    floats, small = observed(games), observed(games, one_hot=False)
    specs.validate(specs.batched(ENV.replace(one_hot=False).spec.observation, 128), small)
    grid = np.concatenate([np.eye(17)[small["blocks"]], small["creatures"]], axis=-1)
    counts = small["inventory"] / 10, small["levels"] / 10
    rest = np.eye(4)[small["facing"]], small["light"], small["is_asleep"]
    np.testing.assert_allclose(
        floats, np.column_stack([grid.reshape(128, -1), *counts, *rest]), atol=3e-4
    )


def test_without_flicker_the_view_is_a_plain_loop_over_the_state(games):
    expected = np.zeros((128, 7, 9, Kind.COUNT), bool)
    for movers, each_kind in (games.creatures, kinds(ENV)), (games.arrows, [Kind.ARROW] * 3):
        offset = movers.place - games.place[:, None]
        for lane, slot in np.argwhere(movers.is_present):
            row, column = offset.row[lane, slot], offset.column[lane, slot]
            if abs(row) <= 3 and abs(column) <= 4:
                expected[lane, row + 3, column + 4, each_kind[slot]] = True
    assert (observed(games, one_hot=False, flicker=False)["creatures"] == expected).all()
    assert observed(games, one_hot=False)["creatures"].sum() < expected.sum()


def test_the_picture_shows_the_view_and_the_counts(games):
    noon = games.replace(time=np.full(128, 60, np.int32))
    pictures = np.array(jax.jit(jax.vmap(jaxenv.wrappers.Pixels(ENV).observe))(noon))
    assert (pictures.shape, pictures.dtype) == ((128, 72, 72, 3), np.uint8)
    drawn = (pictures.astype(int) @ [2**16, 2**8, 1]).reshape(128, 9, 8, 9, 8).swapaxes(2, 3)
    seen = observed(noon, one_hot=False, flicker=False)
    is_covered = seen["creatures"].any(axis=-1)
    is_covered[:, 3, 4] = True
    assert ((drawn[:, :7] != tiles("blocks")[seen["blocks"]]).any(axis=(3, 4)) == is_covered).all()
    counts = np.hstack([seen["levels"], seen["inventory"]])
    digits = drawn[:, 7:].reshape(128, 18, 8, 8)[:, :16, 3:, 5:] == 0xFFFFFF
    expected = (tiles("digits")[counts, 3:, 5:] >= 0) & (counts > 0)[..., None, None]
    assert (digits == expected).all()


@pytest.mark.parametrize(
    ("name", "count"), [("blocks", 17), ("kinds", 4), ("player", 5), ("icons", 16), ("digits", 10)]
)
def test_no_two_tiles_are_alike(name, count):
    assert np.unique(tiles(name), axis=0).shape == (count, 8, 8)


@pytest.mark.slow
def test_every_constant_is_a_leaf_that_changes_the_game(key, games):
    names = [name for name in parameters(Constants) if not name.startswith("max_")]
    halved = {name: type(getattr(ENV, name))(getattr(ENV, name) / 2) for name in names}
    halved["always_diamond"] = False

    @jax.jit
    def outcome(env):
        def later(key, game):
            def step(game, key):
                return env.transition(key, game, jnp.int32(5))[0], None

            return jax.lax.scan(step, game, jax.random.split(key, 8))[0]

        keys = jax.random.split(key, 128)
        return jax.vmap(env.initial)(keys[:8]), jax.vmap(later)(keys, games)

    def as_bytes(env):
        return b"".join(np.array(leaf).tobytes() for leaf in jax.tree.leaves(outcome(env)))

    usual = as_bytes(ENV)
    assert [n for n in names if as_bytes(ENV.replace(**{n: halved[n]})) == usual] == []
    assert outcome._cache_size() == 1


@pytest.mark.slow
def test_the_time_limit_is_a_truncation(key):
    step = jax.jit(lambda time: ENV.step(key, running(ENV.initial(key), time), 0)[1])
    before, last = step(9_998), step(9_999)
    assert (before.done, last.truncated, last.terminated) == (False, True, False)


def test_the_score_is_crafters():
    episodes = np.zeros((4, 22), bool)
    episodes[:, 0], episodes[0, 19] = True, True
    measures = ENV.measures({"achievements": jnp.array(episodes)})
    assert measures.pop("score") == pytest.approx((101 * 26) ** (1 / 22) - 1, rel=1e-5)
    assert len(measures) == 22
    assert {name: rate for name, rate in measures.items() if rate} == {
        "achievements/collect_wood": 100,
        "achievements/collect_diamond": 25,
    }


def test_the_achievements_have_the_originals_names():
    from craftax.craftax_classic.constants import Achievement

    assert [each.name.lower() for each in Achievement] == list(CraftaxClassic.ACHIEVEMENTS)


def test_too_many_creatures_are_refused():
    with pytest.raises(ValueError, match="add up to at most 16, got 17"):
        CraftaxClassic(max_cows=12)
