"""What an algorithm may demand of a spec or of its own fields, each refused in one line."""

from typing import Any

import jax

from jaxenv.learn.parts.descent import check_optimiser
from jaxenv.learn.parts.modules import adopted
from jaxenv.specs import Box, EnvSpec, SpecError


def one_reward_each(name: str, spec: EnvSpec) -> None:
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


def one_agent(name: str, spec: EnvSpec) -> None:
    for kind in "agents", "players":
        if count := getattr(spec, kind):
            raise SpecError(f"{name} trains one agent, and this task has {kind}={count}; use PPO")
    one_reward_each(name, spec)


def sound_networks(network: Any, optimiser: Any, **widths: Any) -> None:
    for name, value in widths.items():
        _check_widths(name, value)
    adopted(network)
    check_optimiser(optimiser)


def _check_widths(name: str, value: Any) -> None:
    if not (isinstance(value, tuple) and all(type(width) is int and width > 0 for width in value)):
        raise ValueError(f"{name} must list positive widths, as in (64, 64), got {value}")
