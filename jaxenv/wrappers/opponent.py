"""A game of turns as a task for one agent."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.batch.policies import act
from jaxenv.core import episode, sums
from jaxenv.core.arrays import nearest, select, strongly_typed, varying_like
from jaxenv.core.fields import leaf
from jaxenv.core.loops import largest_under_vmap
from jaxenv.core.timestep import State
from jaxenv.specs import Box, EnvSpec
from jaxenv.wrappers.remembering import (
    Layered,
    Remembering,
    for_each_player,
    players_own,
    with_players_own,
)

_MOST_REPLIES = 10_000


class _Match(NamedTuple):
    """`game` has the clock and flags of the wrapped env, and `owed` is what it has not yet paid."""

    game: State
    seat: jax.Array
    owed: Any
    last_seen: Any
    memories: Any


class FixedOpponent(Remembering):
    """Let `policy` make every other player's moves, so that one agent is left.

    A step is the agent's move and the replies to it, and pays the agent's rewards from them all.
    If the episode ends on another's turn, the last observation is the one the agent last had. The
    time limit still counts every player's moves.

    Attributes:
        policy: As in `rollout`, for one lane; by default random. A trained agent's weights are
            leaves, so `replace(policy=other)` compiles nothing new. A function is static.
        seat: The agent's player. With `None` each episode draws one. It is in `info["seat"]`.
        memory: Each other player's memory at the start; by default any `policy.memory`.
    """

    policy: Any = None
    seat: int | None = leaf(None, at_least=0)
    memory: Any = None

    def _assign(self, values: dict[str, Any]) -> None:
        if (policy := values.get("policy")) is not None:
            if not callable(policy):
                raise TypeError(
                    f"FixedOpponent.policy must be a policy, got {type(policy).__name__}"
                )
            if jax.tree_util.all_leaves([policy]):
                values = values | {"policy": jax.tree_util.Partial(policy)}
        super()._assign(values)

    def __post_init__(self) -> None:
        if (players := self.env.spec.players) is None:
            raise ValueError("FixedOpponent needs a game of turns, whose spec declares `players`")
        if self.seat is not None and self.seat >= players:
            raise ValueError(f"FixedOpponent.seat must be below {players}, got {self.seat}")

    @property
    def spec(self) -> EnvSpec:
        def summed(part: Any) -> Box:
            return Box(-jnp.inf, jnp.inf, part.shape[1:], sums.dtype_for(part))

        spec = self.env.spec
        return spec.replace(reward=jax.tree.map(summed, spec.reward), players=None)

    def initial(self, key: jax.Array) -> Layered:
        start_key, seat_key, key = jax.random.split(key, 3)
        players, spec = self.env.spec.players or 1, self.spec
        seat = jax.random.randint(seat_key, (), 0, players) if self.seat is None else self.seat
        memory = getattr(self.policy, "memory", None) if self.memory is None else self.memory
        match = _Match(
            game=episode.starting(episode.initial_state(self.env, start_key)),
            seat=jnp.clip(jnp.asarray(seat, jnp.int32), 0, players - 1),
            owed=specs.zeros(spec.reward),
            last_seen=specs.zeros(spec.observation),
            memories=for_each_player(self.env, strongly_typed(memory)),
        )
        return _layered(self._with_replies(key, match))

    def transition(self, key: jax.Array, state: Layered, action: Any) -> tuple[Layered, Any, Any]:
        own_key, key = jax.random.split(key)
        match = state.kept._replace(last_seen=self.observe(state))
        match = match._replace(game=match.game.replace(inner=state.inner))
        # The others may have ended the game before the agent's first move.
        moved = self._moved(
            match, *episode.advance_unchecked(self.env, own_key, match.game, action)
        )
        match = self._with_replies(key, select(match.game.done, match, moved))
        paid = match._replace(owed=specs.zeros(self.spec.reward))
        return _layered(paid), match.owed, match.game.terminated

    def observe(self, state: Layered) -> Any:
        seen = episode.observation(self.env, state.inner)
        return select(self._mover(state.inner) == state.kept.seat, seen, state.kept.last_seen)

    def action_mask(self, state: Layered) -> Any:
        allowed = episode.mask(self.env, state.inner)
        return jax.tree.map(lambda part: part | state.kept.game.done, allowed)

    def truncated(self, state: Layered) -> Any:
        return state.kept.game.truncated

    def info(self, state: Layered) -> dict[str, Any]:
        return super().info(state) | {"seat": state.kept.seat}

    def _mover(self, inner: Any) -> jax.Array:
        return episode.declared(self.env, "player", inner)

    def _waits(self, match: _Match) -> jax.Array:
        return ~match.game.done & (self._mover(match.game.inner) != match.seat)

    def _moved(self, match: _Match, game: State, reward: Any) -> _Match:
        own = jax.tree.map(lambda part: nearest(part, match.seat), reward)
        return match._replace(game=game, owed=sums.plus(match.owed, own))

    def _with_replies(self, key: jax.Array, match: _Match) -> _Match:
        def reply(carry: tuple[jax.Array, jax.Array, _Match]) -> tuple[Any, ...]:
            _, count, match = carry
            policy_key, step_key = jax.random.split(jax.random.fold_in(key, count))
            waits, mover = self._waits(match), self._mover(match.game.inner)
            # A lane that is not waiting counts as finished, so that its action is not checked.
            game, memory = match.game.replace(terminated=~waits), players_own(match.memories, mover)
            action, memory = self._choice(policy_key, game, memory)
            after = self._moved(match, *episode.advance(self.env, step_key, game, action))
            after = after._replace(memories=with_players_own(match.memories, mover, memory))
            match = select(waits, after, match)
            goes_on = largest_under_vmap(self._waits(match)) & (count < _MOST_REPLIES)
            return goes_on, count + 1, match

        match = varying_like(match, (key, match))
        start = largest_under_vmap(self._waits(match)), jnp.int32(1), match
        match = jax.lax.while_loop(lambda carry: carry[0], reply, start)[2]
        game = match.game.replace(truncated=match.game.truncated | self._waits(match))
        return match._replace(game=game)

    def _choice(self, key: jax.Array, game: State, memory: Any) -> tuple[Any, Any]:
        spec, timestep = self.env.spec.action, episode.timestep(self.env, game)
        if self.policy is None:
            return specs.sample(key, spec, timestep.action_mask), memory
        action, memory = act(self.policy, key, *jax.tree.map(lambda x: x[None], (timestep, memory)))
        action = episode.accept_action(self.env, action, ~game.done[None], lanes=1)
        return jax.tree.map(lambda x: x[0], (action, memory))


def _layered(match: _Match) -> Layered:
    return Layered(match.game.inner, match._replace(game=match.game.replace(inner=None)))
