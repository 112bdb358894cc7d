"""Run folders of versions 1 to 3, and agent files of version 1, in the terms of today's."""

import itertools
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxenv.learn.archive import Arrays, arrays_under, path_name
from jaxenv.specs import EnvSpec

ORBAX_METADATA = "_METADATA"

# Versions 1 and 2 were all PPO's, with these settings.
_FIRST_SETTINGS = {
    *("steps", "lanes", "rollout_steps", "epochs", "minibatches", "learning_rate", "gamma"),
    *("gae_lambda", "clip", "entropy_weight", "value_weight", "max_gradient_norm", "hidden"),
    *("shared", "memory_size", "activation", "convolution", "normalise_observations"),
    *("normalise_rewards", "separate_teams", "greedy"),
}
# The built-in algorithms have since gained these. With these values they do as they did without.
LATER_SETTINGS: dict[str, Any] = {
    "advantage_epsilon": 1e-8,
    "memory_size": 0,
    "mixer": "vdn",
    "actor_batch_size": 0,
    "learning_rate_decay": 0.0,
    "first_temperature": 1.0,
    "reward_scale": 1.0,
    "critics": 2,
    "layer_norm": False,
    "central_critic": False,
}
# Before version 4, PPO kept each kind of array by team, and now each team has a model.
_PPO_AGENT = {
    r"params\.([^.]+)\.": r"models.\1.network.",
    r"statistics\.([^.]+)\.": r"models.\1.normalise.statistics.",
}
_PPO_LEARNER = {rf"learner\.agent\.{old}": f"learner.{new}" for old, new in _PPO_AGENT.items()} | {
    r"learner\.central_critics\.([^.]+)\.": r"learner.models.\1.central_critic.",
    r"learner\.rewards\.returns\.([^.]+)\.": r"learner.reward_scalers.\1.returns.",
}
# Before version 4, the planar tasks had no model file, and those in space ran on MJX.
_PLANAR_MODELS = {
    "HalfCheetah": "half_cheetah",
    "Hopper": "hopper",
    "InvertedDoublePendulum": "inverted_double_pendulum",
    "InvertedPendulum": "inverted_pendulum",
    "Reacher": "reacher",
    "Swimmer": "swimmer",
    "Walker2d": "walker2d_v5",
}
_IN_SPACE = "Ant", "Humanoid", "HumanoidStandup"
_ON_MJX = rf"(?:mjx|jaxenv\.interop\.mjx[.\w]*):({'|'.join(_IN_SPACE)})(?:-v5)?"


def upgrade_config(version: int, fields: dict[str, Any]) -> dict[str, Any]:
    if version < 3:
        settings = dict(fields["settings"])
        if missing := _FIRST_SETTINGS - settings.keys():
            raise KeyError(min(missing))
        later = {"algorithm": "jaxenv.learn:PPO", "sweep": {}, "swept": {}}
        later_settings = {"central_critic": False, "network": None, "optimiser": None}
        fields = later | fields | {"settings": later_settings | settings}
    if version < 2:
        fields = {"env": {}} | fields
    return fields if version >= 4 else _upgrade_mujoco_task({"start": ""} | fields)


def upgrade_agent(arrays: Arrays, updates: np.ndarray) -> Arrays:
    if arrays_under(arrays, "params"):  # PPO's, which had no count of its updates.
        ppo = {old: f"state.{new}" for old, new in _PPO_AGENT.items()}
        return _rename(arrays, ppo) | {"state.updates": updates}
    return _rename(arrays, {r"_algorithm\.": "algorithm."})


def read_orbax_checkpoint(files: Mapping[str, bytes], spec: EnvSpec) -> dict[str, Arrays]:
    """Return today's groups of arrays from the files of an Orbax folder, or raise `ValueError`."""
    groups = decode_orbax(files)
    if missing := {"learning", "play", "metrics"} - groups.keys():
        raise ValueError(f"it has no {min(missing)}")
    if "totals.discounted" in groups["play"]:
        groups = _upgrade_to_version_3(groups)
    state = _rename(groups["learning"], {r"state(?=\.|$)": "learner"}) | groups["play"]
    if "learner.rewards.discounted" in state and arrays_under(state, "learner.agent.params"):
        state = _split_by_team(_rename(state, _PPO_LEARNER), spec)
    masked = np.array(bool(arrays_under(state, "play.timestep.action_mask")))
    return {
        "agent": upgrade_agent(groups.get("agent", {}), state["updates"]),
        "state": state,
        "metrics": groups["metrics"],
        "run": {"updates": groups["rows"]["updates"], "masked": masked},
    }


def decode_orbax(files: Mapping[str, bytes]) -> dict[str, Arrays]:
    """Read the arrays in memory, with TensorStore, on which Orbax rests.

    Orbax itself needs a file system with locks, and takes parts of a path for a pattern or a URL.
    """
    import tensorstore

    context = tensorstore.Context()
    memory = tensorstore.KvStore.open("memory://", context=context).result()
    for name, content in files.items():
        memory[name] = content
    # Below a path that it took for a pattern, Orbax left just the index of the writing process.
    folder = "" if "manifest.ocdbt" in files else "ocdbt.process_0/"
    groups: dict[str, Arrays] = {}
    try:
        for entry in json.loads(files[ORBAX_METADATA])["tree_metadata"].values():
            group, name = (step["key"] for step in entry["key_metadata"])
            kvstore = {"driver": "ocdbt", "base": f"memory://{folder}", "path": f"{group}.{name}"}
            spec = {"driver": "zarr", "kvstore": kvstore, "fill_missing_data_reads": False}
            array = tensorstore.open(spec, context=context, read=True).result()
            groups.setdefault(group, {})[name] = array.read().result()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("its arrays cannot be read") from error
    return groups


def _upgrade_mujoco_task(fields: dict[str, Any]) -> dict[str, Any]:
    env = dict(fields["env"])
    for path in [
        name.removesuffix("class") for name in env if re.fullmatch(r"(env\.)*class", name)
    ]:
        name = dict(env[f"{path}class"])["name"]
        if name in _PLANAR_MODELS and f"{path}solver_retries" in env:
            env |= {
                f"{path}xml_file": f"gymnasium:{_PLANAR_MODELS[name]}.xml",
                f"{path}backend": None,
            }
        elif name in _IN_SPACE and env.pop(f"{path}solver", ...) is not ...:
            env |= {f"{path}solver_retries": 200, f"{path}backend": None}
    if found := re.fullmatch(_ON_MJX, fields["id"]):
        params = {name: each for name, each in dict(fields["params"]).items() if name != "solver"}
        fields = fields | {"id": f"{found[1]}-v5", "params": params}
    return fields | {"env": env}


def _upgrade_to_version_3(groups: dict[str, Arrays]) -> dict[str, Arrays]:
    agent, old, play = groups.get("agent", {}), groups["learning"], dict(groups["play"])
    for name, array in agent.items():  # These were saved unchecked.
        if not np.isfinite(array).all():
            raise ValueError(f"its agent's {name} is NaN or infinite")
    state = {f"agent.{name}": array for name, array in agent.items()}
    state |= {"updates": old["updates"], "rewards.discounted": play.pop("totals.discounted")}
    for name, array in old.items():
        if name.startswith("returns."):
            state[f"rewards.{name}"] = array
        elif name.startswith("optimiser.1."):
            state[name.replace(".1.", ".1.0.")] = array
    learning = {name: old[name] for name in ("key_words", "updates")}
    learning |= {f"state.{name}": array for name, array in state.items()}
    rows = {"updates": np.arange(1, len(groups["metrics"]["episodes"]) + 1)}
    return groups | {"learning": learning, "play": play, "rows": rows}


def _split_by_team(state: Arrays, spec: EnvSpec) -> Arrays:
    """Give each team's reward scaler its own agents' discounted sums."""
    state = dict(state)
    discounted = state.pop("learner.rewards.discounted")
    names = {name.split(".")[2] for name in arrays_under(state, "learner.reward_scalers")}
    if len(names) == 1:
        return state | {f"learner.reward_scalers.{names.pop()}.discounted": discounted}
    ends = itertools.accumulate(size for _, size in spec.teams)
    for (team, size), end in zip(spec.teams, ends, strict=True):
        path = "learner", "reward_scalers", team, "discounted"
        state[path_name(path)] = discounted[..., end - size : end]
    return state


def _rename(arrays: Arrays, beginnings: dict[str, str]) -> Arrays:
    def rename(name: str) -> str:
        for old, new in beginnings.items():
            if re.match(old, name):
                return re.sub(old, new, name, count=1)
        return name

    return {rename(name): array for name, array in arrays.items()}
