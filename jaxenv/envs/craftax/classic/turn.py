"""How a game begins, and the order of things in each step."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.classic import arrows, crafting, creatures, gathering, needs
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import FULL, ITEMS, SIDE, WALKABLE, Kind
from jaxenv.envs.craftax.classic.spawning import spawn
from jaxenv.envs.craftax.classic.state import Arrows, Body, Creatures, Game
from jaxenv.envs.craftax.classic.terrain import START
from jaxenv.envs.craftax.grid import Grid, is_any
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import Place, step
from jaxenv.envs.craftax.plants import Plants
from jaxenv.ops import computed_once, select


def begin(rules: Constants, world: Grid) -> Game:
    """Every slot begins absent in the top left corner, as the original's do."""

    def filled(count: int, value: int = 0) -> jax.Array:
        return jnp.full(count, value, jnp.int32)

    kind, quiver = kinds(rules), rules.max_arrows
    health = jnp.where(kind == Kind.ZOMBIE, 1, filled(len(kind)))
    health = jnp.where(kind == Kind.COW, jnp.int32(rules.cow_health), health)
    absent, full, zero = jnp.zeros(len(kind), bool), jnp.int32(FULL), jnp.float32(0)
    return Game(
        world=world,
        place=Place(jnp.int32(START), jnp.int32(START)),
        facing=jnp.int32(Action.UP),
        body=Body(full, full, full, full, zero, zero, zero, zero, jnp.bool_(False)),
        inventory=filled(len(ITEMS)),
        achievements=jnp.int32(0),
        creatures=Creatures(Place.filled(len(kind)), health, filled(len(kind)), absent, absent),
        arrows=Arrows(Place.filled(quiver), Place.filled(quiver, 1), jnp.zeros(quiver, bool)),
        plants=Plants.none(rules.max_growing_plants),
        time=jnp.int32(0),
    )


def play(rules: Constants, game: Game, action: jax.Array, luck: Luck) -> Game:
    action = jnp.where(game.body.is_asleep, Action.NOOP, action)
    game = _work(rules, game, action, luck)
    game, is_in_lava = _walk(game, action)
    game = creatures.act(rules, game, luck)
    game = arrows.fly(game)
    game = spawn(rules, game, luck)
    game = needs.live(rules, game.replace(plants=game.plants.grow()), action)
    game = game.with_body(health=jnp.where(is_in_lava, 0, game.body.health))
    return game.replace(time=game.time + 1)


def _work(rules: Constants, game: Game, action: jax.Array, luck: Luck) -> Game:
    """At most one of these has an effect, as each answers to its own actions."""
    was = computed_once(game.world.at(game.ahead))
    acts = action == Action.DO
    game = crafting.make(game, action)
    game, hits = gathering.attack(rules, game, acts)
    game, block = gathering.gather(rules, game, acts & ~hits, was, luck.sapling)
    game, block = crafting.place(game, action, block)
    block = computed_once(block)
    return game.replace(
        world=game.world.put_if(block != was, game.ahead, block),
        creatures=computed_once(game.creatures),
    )


def _walk(game: Game, action: jax.Array) -> tuple[Game, jax.Array]:
    """Return the game after any move, and whether that led into lava."""
    goal = game.place + step(action)
    is_move = ~goal.is_at(game.place)
    # Lava on the far edge draws the player off the map.
    block = game.world.at(goal.wrap(SIDE, SIDE))
    is_free = goal.is_within(SIDE) & is_any(block, *WALKABLE) & ~game.creatures.obstruct(goal)
    is_lava = block == Block.LAVA
    place = computed_once(select(is_free | is_lava, goal, game.place))
    facing = jnp.where(is_move, action, game.facing)
    return game.replace(place=place, facing=facing), computed_once(is_lava)
