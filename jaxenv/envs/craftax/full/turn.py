"""How a game begins, the order of things in each step, and which actions would do something."""

import jax
import jax.numpy as jnp

from jaxenv.core import keys
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.full import (
    achievements,
    crafting,
    creatures,
    gathering,
    ladders,
    landscapes,
    magic,
    necromancer,
    needs,
    projectiles,
    trades,
)
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.luck import FullLuck
from jaxenv.envs.craftax.full.names import ARMOUR_PIECES, FLOORS, GROUND, POTIONS
from jaxenv.envs.craftax.full.spawning import spawn
from jaxenv.envs.craftax.full.state import Body, Floor, Game, Land, make_inventory
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Action
from jaxenv.envs.craftax.places import Place, step
from jaxenv.envs.craftax.plants import Plants
from jaxenv.ops import computed_once, draws, fused, select

_FIRST_LEVEL = 9


def begin(rules: Constants, key: jax.Array) -> Game:
    overworld, seed, potion_effects = _draw_a_start(rules, key)
    floor = Floor.untouched(rules, overworld)
    words = jax.eval_shape(ladders.pack, floor).size
    level, zero, clock, no = jnp.int32(_FIRST_LEVEL), jnp.int32(0), jnp.float32(0), jnp.bool_(False)
    return Game(
        floor=floor,
        depth=zero,
        other_floors=jnp.zeros((FLOORS, words), jnp.uint32),
        deepest=zero,
        seed=seed,
        place=Place(jnp.int32(landscapes.MIDDLE), jnp.int32(landscapes.MIDDLE)),
        facing=jnp.int32(Action.UP),
        body=Body(
            jnp.float32(level), level, level, level, clock, clock, clock, clock, clock, no, no
        ),
        inventory=jnp.asarray(
            make_inventory(mana=_FIRST_LEVEL, dexterity=1, strength=1, intelligence=1)
        ),
        armour=jnp.zeros(ARMOUR_PIECES, jnp.int32),
        armour_enchantments=jnp.zeros(ARMOUR_PIECES, jnp.int32),
        potion_effects=potion_effects,
        plants=Plants.none(rules.max_growing_plants),
        necromancer_wounds=zero,
        wave_steps=jnp.int32(necromancer.STEPS_IN_A_WAVE),
        achievements=jnp.asarray(achievements.as_words([])),
        time=zero,
    )


def play(rules: Constants, game: Game, action: jax.Array, luck: FullLuck) -> Game:
    action = jnp.where(game.body.is_asleep | game.body.is_resting, Action.NOOP, action)
    trade = computed_once(trades.attempt(rules, game, action))
    game = ladders.climb(rules, game, trade)
    game = only_if(trade != Action.NOOP, lambda game: _do(game, trade, luck.choice), game)
    game = only_if(action == Action.DO, lambda game: gathering.work(rules, game, luck), game)
    game = _walk(necromancer.count_down(game), action)
    game = creatures.act(rules, game, luck.common)
    game = projectiles.fly(game)
    game = spawn(rules, game, luck.common)
    game = needs.live(rules, game.replace(plants=game.plants.grow()), action)
    game = game.earn(jnp.bool_(True), achievements.for_having(game.inventory))
    return game.replace(time=game.time + 1)


def find_useful(rules: Constants, game: Game) -> jax.Array:
    """Return whether each action would do something. `NOOP` always counts."""
    moves = Action.LEFT, Action.RIGHT, Action.UP, Action.DOWN
    is_useful = {
        **{each: (game.facing != each) | _is_free(game, game.place + step(each)) for each in moves},
        Action.DO: gathering.has_a_use(rules, game),
        Action.SLEEP: needs.can_sleep(game),
        Action.REST: needs.can_rest(game),
        **trades.find_possible(rules, game),
    }
    is_awake = ~game.body.is_asleep & ~game.body.is_resting
    return jnp.stack([True, *(is_awake & is_useful[each] for each in range(1, Action.COUNT))])


@fused
def _draw_a_start(rules: Constants, key: jax.Array) -> tuple[Land, jax.Array, jax.Array]:
    """Only this much of `begin` is fused, so that a `Batch` sees that the rest is always alike."""
    land_key, floors_key, potions_key = jax.random.split(key, 3)
    seeds, potions = landscapes.draw_seeds(land_key), draws.words(potions_key, len(POTIONS))
    overworld = landscapes.generate(landscapes.OVERWORLD, seeds, rules.always_diamond)
    return overworld, keys.to_words(floors_key), draws.distinct(potions, len(POTIONS))


def _do(game: Game, trade: jax.Array, roll: jax.Array) -> Game:
    """At most one of the stages after the first has an effect, as each has its own trades."""
    game = trades.settle(game, trade)
    game = crafting.make_armour(crafting.place(game, trade), trade)
    game = projectiles.shoot(game, trade)
    return magic.enchant(magic.read(magic.drink(game, trade), trade, roll), trade, roll)


def _walk(game: Game, action: jax.Array) -> Game:
    goal = game.place + step(action)
    return game.replace(
        place=computed_once(select(_is_free(game, goal), goal, game.place)),
        facing=jnp.where(goal.is_at(game.place), game.facing, action),
    )


def _is_free(game: Game, place: Place) -> jax.Array:
    return is_any(game.land.blocks.at(place), *GROUND) & ~game.floor.creatures.at(place).any()
