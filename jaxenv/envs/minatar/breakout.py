"""Knock down a wall of bricks with a bouncing ball."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.envs.minatar import bitboard
from jaxenv.envs.minatar.bitboard import FULL_ROW, cell, in_column, on_board, rows, shift_down
from jaxenv.envs.minatar.game import LEFT, NOOP, RIGHT, Game, Look, heading, move
from jaxenv.ops import coin_flips, computed_once
from jaxenv.render import colours

PADDLE, BALL, TRAIL, BRICK = range(4)
# Rows 1 to 3 of a bitboard, interleaved.
WALL = FULL_ROW * 0b111


class BreakoutWorld(NamedTuple):
    paddle: jax.Array
    row: jax.Array
    column: jax.Array
    downward: jax.Array
    rightward: jax.Array
    last_row: jax.Array
    last_column: jax.Array
    bricks: jax.Array
    met_brick: jax.Array


class Breakout(Game):
    """Bounce a ball off a paddle into three rows of bricks, as in MinAtar (Young and Tian, 2019).

    - Observation: 10 x 10 x 4 bools: the paddle, the ball, the ball's last cell, and the bricks.
    - Action: 0 waits, 1 moves left and 2 moves right.
    - Reward: 1 for each brick. A cleared wall is rebuilt when the ball next comes down.
    - Start: the ball heads down from the left or the right side, with equal chances.
    - End: the ball passes the paddle. There is no time limit.

    With probability `sticky_action_prob`, the last action executed is repeated in place of the
    chosen one. A reset clears it to waiting, where the original carries it into the next episode.
    `minimal_actions=False` takes all of wait, left, up, right, down and fire, and those that mean
    nothing here wait. For gymnax's settings, pass `sticky_action_prob=0, max_steps=1000`.
    """

    minimal_set: ClassVar = NOOP, LEFT, RIGHT
    looks: ClassVar = (
        Look(colours.SKY, 1.0),
        Look(colours.WHITE, 0.8, 1),
        Look(colours.GREY, 0.35, 1),
        Look(colours.ORANGE),
    )

    def start(self, key: jax.Array) -> BreakoutWorld:
        rightward = ~coin_flips(key, 1)[0]
        column = jnp.where(rightward, jnp.int32(0), 9)
        return BreakoutWorld(
            paddle=jnp.int32(4),
            row=jnp.int32(3),
            column=column,
            downward=jnp.bool_(True),
            rightward=rightward,
            last_row=jnp.int32(3),
            last_column=jnp.copy(column),
            bricks=jnp.int32(WALL),
            met_brick=jnp.bool_(False),
        )

    def play(
        self, world: BreakoutWorld, action: jax.Array, luck: None
    ) -> tuple[BreakoutWorld, jax.Array, jax.Array]:
        paddle = move(world.paddle, action == LEFT, action == RIGHT, 0, 9)

        row = world.row + heading(world.downward)
        column = world.column + heading(world.rightward)
        meets_side = ~on_board(column)
        column = computed_once(jnp.clip(column, 0, 9))

        in_wall = (row >= 1) & (row <= 3)
        brick = computed_once(jnp.where(in_wall, in_column(column) << row - 1, 0) & world.bricks)
        breaks = (brick != 0) & ~world.met_brick
        bricks = jnp.where(breaks, world.bricks ^ brick, world.bricks)

        lands = row == 9
        square_hit = lands & (paddle == world.column)
        corner_hit = lands & ~square_hit & (paddle == column)
        bounces = computed_once((row < 0) | breaks | square_hit | corner_hit)

        after = BreakoutWorld(
            paddle=paddle,
            row=jnp.where(bounces, world.row, row),
            column=column,
            downward=world.downward ^ bounces,
            rightward=world.rightward ^ meets_side ^ corner_hit,
            last_row=world.row,
            last_column=world.column,
            bricks=jnp.where(lands & (world.bricks == 0), WALL, bricks),
            met_brick=brick != 0,
        )
        return after, breaks, lands & ~bounces

    def draw(self, world: BreakoutWorld) -> jax.Array:
        bricks = jnp.where(rows() <= 3, shift_down(world.bricks, rows() - 1) & FULL_ROW, 0)
        layers = (
            cell(world.row, world.column),
            cell(world.last_row, world.last_column),
            bricks | cell(9, world.paddle),
        )
        return bitboard.draw(layers, [(BALL, TRAIL, BRICK), (BALL, TRAIL, PADDLE)], rows() == 9)
