"""Run folders of versions 1 and 2, which were all PPO's, in the terms of today's."""

from typing import Any

import numpy as np

from jaxenv.learn.contract.arrays import Arrays

_SETTINGS = {
    *("steps", "lanes", "rollout_steps", "epochs", "minibatches", "learning_rate", "gamma"),
    *("gae_lambda", "clip", "entropy_weight", "value_weight", "max_gradient_norm", "hidden"),
    *("shared", "memory_size", "activation", "convolution", "normalise_observations"),
    *("normalise_rewards", "separate_teams", "greedy"),
}
_LATER_SETTINGS = {"central_critic": False, "network": None, "optimiser": None}
_LATER_FIELDS = {"algorithm": "jaxenv.learn:PPO", "sweep": {}, "swept": {}}
_DISCOUNTED = "totals.discounted"


def upgraded_plan(fields: dict[str, Any]) -> dict[str, Any]:
    settings = dict(fields["settings"])
    if missing := _SETTINGS - settings.keys():
        raise KeyError(min(missing))
    lacking: dict[str, Any] = _LATER_FIELDS | ({"env": {}} if fields["version"] == 1 else {})
    return lacking | fields | {"settings": _LATER_SETTINGS | settings}


def upgraded_groups(groups: dict[str, Arrays]) -> dict[str, Arrays]:
    """Return a checkpoint's arrays by today's names, or raise `ValueError`."""
    if _DISCOUNTED not in groups["play"]:
        return groups
    agent, old, play = groups.get("agent", {}), groups["learning"], dict(groups["play"])
    for name, array in agent.items():  # These were saved unchecked.
        if not np.isfinite(array).all():
            raise ValueError(f"its agent's {name} is NaN or infinite")
    state = {f"agent.{name}": array for name, array in agent.items()}
    state |= {"updates": old["updates"], "rewards.discounted": play.pop(_DISCOUNTED)}
    for name, array in old.items():
        if name.startswith("returns."):
            state[f"rewards.{name}"] = array
        elif name.startswith("optimiser.1."):
            state[name.replace(".1.", ".1.0.")] = array
    learning = {name: old[name] for name in ("key_words", "updates")}
    learning |= {f"state.{name}": array for name, array in state.items()}
    rows = {"updates": np.arange(1, len(groups["metrics"]["episodes"]) + 1)}
    return groups | {"learning": learning, "play": play, "rows": rows}
