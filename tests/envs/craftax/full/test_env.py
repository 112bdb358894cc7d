"""The options, the picture, the constants and the measures."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.core.struct import parameters
from jaxenv.envs import Craftax
from jaxenv.envs.craftax.full import achievements, tiles
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.names import SIDE, Role
from jaxenv.envs.craftax.names import Action, Block
from tests.envs.craftax.full.scenes import crowded

ENV = Craftax()
LANES = 128


@pytest.fixture(scope="module")
def games():
    return crowded(ENV, LANES)


def observed(games, **options):
    return jax.device_get(jax.jit(jax.vmap(ENV.replace(**options).observe))(games))


def test_the_integers_show_the_view_that_the_floats_do(games):
    floats, small = observed(games), observed(games, one_hot=False)
    specs.validate(specs.batched(ENV.replace(one_hot=False).spec.observation, LANES), small)
    specs.validate(specs.batched(ENV.spec.observation, LANES), floats)
    view, is_lit = floats[:, :-51].reshape(LANES, 9, 11, 83), small["blocks"][..., None] > 0
    parts = (
        np.eye(37)[small["blocks"]],
        np.eye(5)[small["items"]],
        np.eye(25)[small["creatures"], 1:],
    )
    assert (view[..., :66] == np.concatenate(parts, axis=-1) * is_lit).all()
    assert (view[..., -1:] == is_lit).all()
    # Of two projectiles on a cell that are both the player's or both not, an id names only one.
    flying, named = (
        view[..., 66:-1].reshape(LANES, 9, 11, 2, 8),
        np.eye(9)[small["projectiles"], 1:],
    )
    assert (named <= flying).all()
    assert (named.any(axis=-1) == flying.any(axis=-1)).all()


def test_without_flicker_the_view_is_a_plain_loop_over_the_state(games):
    found, floor = observed(games, flicker=False), jax.device_get(games.floor)
    view, expected = found[:, :-51].reshape(LANES, 9, 11, 83), np.zeros((LANES, 9, 11, Role.KINDS))
    for movers in floor.creatures, floor.mob_projectiles, floor.player_projectiles:
        offset = movers.place - jax.device_get(games.place)[:, None]
        for lane, slot in np.argwhere(movers.is_present):
            row, column = offset.row[lane, slot], offset.column[lane, slot]
            if abs(row) <= 4 and abs(column) <= 5:
                expected[lane, row + 4, column + 5, movers.kind[lane, slot]] = 1
    assert (view[..., 42:-1] == expected * view[..., -1:]).all()
    assert observed(games).sum() < found.sum()


@pytest.mark.exhaustive
def test_the_mask_allows_just_the_actions_that_do_something(key, games):
    env = ENV.replace(mask_actions=True, sapling_chance=1.0)
    assert ENV.action_mask(jax.tree.map(lambda rows: rows[0], games)) is None

    def compare(game):
        game = game.gain(sapling=1 - game.has("sapling"))  # One more than the most would not show.
        afters = jax.vmap(lambda action: env.transition(key, game, action)[0])(jnp.arange(43))
        leaves = [leaf.reshape(43, -1) for leaf in jax.tree.leaves(afters)]
        differs = jnp.stack([(leaf != leaf[:1]).any(axis=1) for leaf in leaves]).any(axis=0)
        return env.action_mask(game), differs, afters.body.health[Action.NOOP] < game.body.health

    allowed, differs, is_hurt = map(np.array, jax.jit(jax.vmap(compare))(games))
    assert allowed[:, Action.NOOP].all()
    # A rest can begin at full health if a blow comes in the same step, and an edge hides a chest.
    differs[is_hurt, Action.REST] = allowed[is_hurt, Action.REST]
    is_at_an_edge = ~np.array(games.ahead.is_within(SIDE))
    differs[is_at_an_edge, Action.DO] = allowed[is_at_an_edge, Action.DO]
    assert not np.argwhere(allowed[:, 1:] != differs[:, 1:]).tolist()
    assert allowed.any(axis=0).all()


@pytest.mark.slow
def test_the_picture_shows_the_view_and_the_counts(games):
    noon = games.replace(time=np.full(LANES, 60, np.int32))
    pictures = np.array(jax.jit(jax.vmap(jaxenv.wrappers.Pixels(ENV).observe))(noon))
    assert (pictures.shape, pictures.dtype) == ((LANES, 96, 88, 3), np.uint8)
    drawn = (pictures.astype(int) @ [2**16, 2**8, 1]).reshape(LANES, 12, 8, 11, 8).swapaxes(2, 3)
    seen = observed(noon, one_hot=False, flicker=False)
    is_covered = (seen["items"] + seen["creatures"] + seen["projectiles"].sum(axis=-1)) > 0
    is_covered[:, 4, 5] = True
    ground = tiles.blocks()[np.maximum(seen["blocks"], Block.OUT_OF_BOUNDS)]
    is_plain = seen["blocks"] != Block.NECROMANCER
    assert ((drawn[:, :9] != ground).any(axis=(3, 4)) == is_covered)[is_plain].all()
    wood = drawn[:, 9, 4 + tiles.ITEM_ICONS.index("wood")]
    assert len(np.unique(wood, axis=0)) == len(np.unique(seen["inventory"][:, 0]))


@pytest.mark.parametrize(
    ("name", "count"),
    [("blocks", 37), ("items", 3), ("creatures", 19), ("projectiles", 8), ("icons", 32)],
)
def test_no_two_tiles_are_alike(name, count):
    assert np.unique(getattr(tiles, name)(), axis=0).shape == (count, 8, 8)


@pytest.mark.exhaustive
def test_every_constant_is_a_leaf_that_changes_the_game(key, games):
    names = [
        name for name in parameters(Constants) if not name.endswith(("mobs", "tiles", "plants"))
    ]
    halved = {name: type(getattr(ENV, name))(getattr(ENV, name) / 2) for name in names}
    halved["always_diamond"] = True

    @jax.jit
    def outcome(env):
        def later(key, game):
            def step(game, inputs):
                return env.transition(inputs[0], game, inputs[1])[0], None

            actions = jnp.array([Action.LEVEL_UP_STRENGTH, *[Action.DO] * 7], jnp.int32)
            return jax.lax.scan(step, game, (jax.random.split(key, 8), actions))[0]

        keys = jax.random.split(key, LANES)
        ends = [jax.vmap(later)(keys, each) for each in (games, jax.vmap(env.initial)(keys))]
        return ends, jax.vmap(env.observe)(ends[0])

    def as_bytes(env):
        return b"".join(np.array(leaf).tobytes() for leaf in jax.tree.leaves(outcome(env)))

    usual = as_bytes(ENV)
    assert [n for n in names if as_bytes(ENV.replace(**{n: halved[n]})) == usual] == []
    assert outcome._cache_size() == 1


def test_the_achievements_have_the_originals_names_and_prizes():
    from craftax.craftax.constants import ACHIEVEMENT_REWARD_MAP, Achievement

    names = [each.name.lower() for each in sorted(Achievement, key=lambda each: each.value)]
    assert names == list(Craftax.ACHIEVEMENTS)
    prizes = jax.vmap(achievements.total_prize)(achievements.tabulate(names))
    assert prizes.tolist() == ACHIEVEMENT_REWARD_MAP.tolist()


def test_the_actions_have_the_originals_numbers():
    from craftax.craftax.constants import Action as Theirs

    assert {each.name: getattr(Action, each.name) for each in Theirs} == {
        x.name: x.value for x in Theirs
    }


def test_too_many_creatures_are_refused():
    with pytest.raises(ValueError, match="max_ranged_mobs must add up to at most 16, got 17"):
        Craftax(max_passive_mobs=12)
