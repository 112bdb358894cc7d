"""Several agents or players: teams, inactive agents, values by player, and the central critic.

`alive` and `player` are `None` where the spec has no such thing, and then nothing is done.
"""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.actions import unmask_inactive
from jaxenv.core.struct import Record
from jaxenv.core.timestep import View
from jaxenv.core.tree import select
from jaxenv.core.types import Key, PyTree
from jaxenv.learn.networks import Network
from jaxenv.specs import Box, EnvSpec, SpecError
from jaxenv.specs.leaves import Leaf, with_shape
from jaxenv.specs.trees import leaves

EVERYONE = "all"
_SUMMARY_SIZE = 64


@dataclasses.dataclass(frozen=True)
class Team:
    """Agents that share a network: a stretch of the agent axis, or `None` if there is no axis."""

    name: str
    members: range | None

    def part(self, tree: PyTree, axis: int) -> PyTree:
        """Return this team's share of a tree whose agent axis is `axis`."""
        if self.members is None:
            return tree
        index = (slice(None),) * axis + (slice(self.members.start, self.members.stop),)
        return jax.tree.map(lambda x: x[index], tree)

    def view(self, view: View, axis: int) -> View:
        """Return what this team's networks see. An inactive agent's numbers may be anything."""
        observation = zero_inactive(view.alive, view.observation)
        own = observation, unmask_inactive(view.action_mask, view.alive), view.alive
        observation, action_mask, alive = self.part(own, axis)
        return view.replace(observation=observation, action_mask=action_mask, alive=alive)

    def trajectory(self, trajectory: Trajectory) -> Trajectory:
        """Return this team's steps. Their `info`, `extras` and global state stay whole."""
        return trajectory.replace(
            **self.view(View.of(trajectory), 2).as_kwargs(),
            **self.view(View.of(trajectory, "next_"), 2).as_kwargs("next_"),
            action=self.part(trajectory.action, 2),
            reward=self.part(trajectory.reward, 2),
        )

    def member_spec(self, spec: EnvSpec) -> EnvSpec:
        """Return the spec of one of its agents."""
        if self.members is None:
            return spec

        def widest(leaf: Leaf) -> Leaf:
            if not isinstance(leaf, Box):
                return with_shape(leaf, leaf.shape[1:])
            low, high = self.part((leaf.low, leaf.high), 0)
            return Box(low.min(axis=0), high.max(axis=0), leaf.shape[1:], leaf.dtype)

        for leaf in leaves(spec.action):
            bounds = self.part((leaf.low, leaf.high), 0) if isinstance(leaf, Box) else ()
            if any((bound != bound[0]).any() for bound in bounds):
                raise SpecError(
                    f"the agents of team {self.name!r} share a network but not their action "
                    "bounds; put them in separate teams of the EnvSpec"
                )
        return EnvSpec(*jax.tree.map(widest, (spec.observation, spec.action)))


def teams_of(spec: EnvSpec, separate: bool) -> tuple[Team, ...]:
    """Return the spec's named teams if `separate` and it has any, and else one of everyone."""
    if spec.agents is None:
        return (Team(EVERYONE, None),)
    if any(leaf.shape[:1] != (spec.agents,) for leaf in leaves((spec.observation, spec.action))):
        raise SpecError(
            f"every observation and action needs a leading axis of {spec.agents} agents"
        )
    teams, start = [], 0
    for name, size in spec.teams if separate and spec.teams else [(EVERYONE, spec.agents)]:
        teams.append(Team(name, range(start, start + size)))
        start += size
    return tuple(teams)


def everyone(spec: EnvSpec) -> Team:
    return teams_of(spec, separate=False)[0]


def join_teams(parts: list[PyTree], axis: int) -> PyTree:
    """Undo `Team.part`."""
    if len(parts) == 1:
        return parts[0]
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis), *parts)


def zero_inactive(alive: jax.Array | None, tree: PyTree) -> PyTree:
    return tree if alive is None else select(alive, tree, jax.tree.map(jnp.zeros_like, tree))


def mean_over_active(alive: jax.Array | None, values: jax.Array) -> jax.Array:
    """Return the mean of `values`, whose leading axes are those of `alive`."""
    if alive is None:
        return values.mean()
    if values.shape[: alive.ndim] != alive.shape:
        raise ValueError(f"expected the leading axes {alive.shape}, got shape {values.shape}")
    count = jnp.maximum(alive.sum(), 1) * (values.size // alive.size)
    return zero_inactive(alive, values).sum() / count.astype(values.dtype)


def order_by_player(values: jax.Array, player: jax.Array | None) -> jax.Array:
    """Return values that count from the current player as values that count from player 0.

    A network that counts from the current player need not know which one it is.
    """
    if player is None:
        return values
    indices = range(values.shape[-1])
    turned = [jnp.roll(values, index, axis=-1) for index in indices]
    return jnp.select([player[..., None] == index for index in indices], turned)


def take_for_player(values: jax.Array, player: jax.Array | None) -> jax.Array:
    if player is None:
        return values
    return jnp.where(jax.nn.one_hot(player, values.shape[-1], dtype=bool), values, 0).sum(axis=-1)


class CentralCritic(Record):
    """Values from the global state and an agent's own features (Yu et al., 2022).

    The state is summarised once for each lane, however many agents there are.
    """

    summary: Network
    head: Network

    @classmethod
    def init(
        cls, key: Key, spec: EnvSpec, features: int, hidden: tuple[int, ...], **encoder: Any
    ) -> Self:
        summary_key, head_key = jax.random.split(key)
        own = Box(-jnp.inf, jnp.inf, (features,))
        return cls(
            Network.init(summary_key, spec.global_state, _SUMMARY_SIZE, (), **encoder),
            Network.init(head_key, own, spec.players or 1, hidden, joined=_SUMMARY_SIZE),
        )

    def __call__(self, features: jax.Array, global_state: PyTree) -> jax.Array:
        summary = self.summary(global_state)
        if summary.ndim < features.ndim:
            summary = jnp.broadcast_to(summary[..., None, :], (*features.shape[:-1], _SUMMARY_SIZE))
        return self.head(features, summary)


def check_one_reward_each(name: str, spec: EnvSpec) -> None:
    if not isinstance(spec.reward, Box):
        parts = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(spec.reward)]
        raise SpecError(
            f"{name} needs a reward that is one Box, and this has the parts {', '.join(parts)}; "
            "say how they combine with wrappers.TransformReward"
        )
    axis = (count,) if (count := spec.agents or spec.players) else ()
    if spec.reward.shape != axis:
        raise SpecError(
            f"{name} needs one reward for each agent or player: shape {axis}, not "
            f"{spec.reward.shape}. Combine several objectives with wrappers.TransformReward; a "
            "turn-based game declares `players`"
        )
