"""What the five games share: actions, stickiness, timers and the picture."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.env import Env
from jaxenv.core.params import leaf, static
from jaxenv.envs.minatar.bitboard import SIZE
from jaxenv.ops import computed_once, draws, fused
from jaxenv.render import Canvas, colours
from jaxenv.specs import Box, Discrete, EnvSpec

ALL_ACTIONS = NOOP, LEFT, UP, RIGHT, DOWN, FIRE = tuple(range(6))


class GameState(NamedTuple):
    """A game's own state, and the last action executed, as one of the full six."""

    world: Any
    last_action: jax.Array


class Look(NamedTuple):
    """How a channel is pictured: the side of its square, in cells, and how round that is."""

    colour: colours.Colour
    size: float = 0.9
    roundness: float = 0.3


class Game(Env[GameState]):
    """A MinAtar game (Young and Tian, 2019). Its rules take their random draws as an argument."""

    sticky_action_prob: float = leaf(0.1, at_least=0, at_most=1)
    minimal_actions: bool = static(True)

    minimal_set: ClassVar[tuple[int, ...]]
    looks: ClassVar[tuple[Look, ...]]
    random_words: ClassVar[int] = 0

    @abc.abstractmethod
    def start(self, key: jax.Array) -> Any:
        """Return the first world."""

    @abc.abstractmethod
    def play(self, world: Any, action: jax.Array, luck: Any) -> tuple[Any, Any, Any]:
        """Return the next world, the reward and whether the game is over."""

    @abc.abstractmethod
    def draw(self, world: Any) -> jax.Array:
        """Return the observation."""

    def luck(self, words: Sequence[jax.Array]) -> Any:
        """Turn `random_words` uniform uint32 into all the draws that one step may need."""

    @property
    def actions(self) -> tuple[int, ...]:
        return self.minimal_set if self.minimal_actions else ALL_ACTIONS

    @property
    def spec(self) -> EnvSpec:
        observation = Box(0, 1, (SIZE, SIZE, len(self.looks)), bool)
        return EnvSpec(observation=observation, action=Discrete(len(self.actions)))

    def initial(self, key: jax.Array) -> GameState:
        return GameState(self.start(key), jnp.int32(NOOP))

    def chance(self, key: jax.Array) -> tuple[jax.Array, Any]:
        """Return whether a step with this key repeats the last action, and its `luck`."""
        word, *words = draws.words(key, 1 + self.random_words)
        return draws.happens(word, self.sticky_action_prob), self.luck(computed_once(words))

    def transition(
        self, key: jax.Array, state: GameState, action: jax.Array
    ) -> tuple[GameState, jax.Array, jax.Array]:
        repeats, luck = self.chance(key)
        # The action set as octal digits, since a look-up in an array would not vectorise.
        chosen = sum(meaning << 3 * i for i, meaning in enumerate(self.actions)) >> 3 * action & 7
        executed = computed_once(jnp.where(repeats, state.last_action, chosen))
        world, reward, over = self.play(state.world, executed, luck)
        return GameState(world, executed), reward.astype(jnp.float32), computed_once(over)

    @fused
    def observe(self, state: GameState) -> jax.Array:
        return self.draw(state.world)

    def render(self, state: GameState) -> jax.Array:
        canvas = Canvas.blank(160, 160, x=(0, SIZE), y=(0, SIZE), colour=colours.BLACK)
        lit = canvas.per_cell(self.observe(state))
        from_centre = jnp.abs(canvas.x % 1 - 0.5), jnp.abs(canvas.y % 1 - 0.5)
        # The largest go first, so that all that share a cell can be seen.
        for channel, look in sorted(enumerate(self.looks), key=lambda pair: -pair[1].size):
            radius = look.roundness * look.size / 2
            x, y = (jnp.maximum(offset - look.size / 2 + radius, 0) for offset in from_centre)
            canvas = canvas.shape(jnp.hypot(x, y) - radius, look.colour, lit[..., channel])
        return canvas.picture()


def one_if(condition: jax.Array) -> jax.Array:
    return condition.astype(jnp.int32)


def heading(rightward: jax.Array) -> jax.Array:
    return 2 * one_if(rightward) - 1


def move(position: jax.Array, back: jax.Array, forth: jax.Array, low: int, high: int) -> jax.Array:
    return jnp.clip(position - one_if(back) + one_if(forth), low, high)


def tick(wait: jax.Array, gap: Any) -> tuple[jax.Array, jax.Array]:
    """Return whether a periodic event is due, and the steps that will pass before the next one."""
    due = wait == 0
    return due, jnp.where(due, gap, wait) - 1


def attempt(wait: jax.Array, wanted: jax.Array, gap: int) -> tuple[jax.Array, jax.Array]:
    """Return whether an act that needs `gap` steps between uses happens, and the new wait."""
    happens = wanted & (wait == 0)
    return happens, jnp.where(happens, gap - 1, jnp.maximum(wait - 1, 0))


def dice(word: jax.Array, *sides: int) -> list[jax.Array]:
    """Return independent rolls from 0 below each of `sides`, as the leading digits of a fraction.

    The probability of each joint outcome is within 2**-32 of its share. These are other draws than
    `draws.digits` gives, and every seeded game depends on them.
    """
    rolls = []
    for n in sides:
        # The top 32 bits of word * n, in halves that cannot overflow.
        rolls.append(((word >> 16) * n + ((word & 0xFFFF) * n >> 16) >> 16).astype(jnp.int32))
        word = word * n
    return rolls
