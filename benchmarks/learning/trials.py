"""The training runs whose scores the manual gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jaxenv
from jaxenv import learn

# No preset was chosen on these.
SEEDS, FAST_SEEDS = range(301, 304), range(301, 306)
FAST = "fast"
CLASSIC, CRAFTAX = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
# A trial with these changes stands for its id, since the defaults learn nothing or take hours.
_PARAMETERS: dict[str, dict[str, Any]] = {
    "Courier-v0": {"camera": False},
    "Overcooked-v0": {"shaping": 1},
    "Tag-v0": {"predator_num": 3, "map_width": 12, "map_length": 12},
}
_GYMNAX_LIMITS = {"Asterix": 1000, "Breakout": 1000, "Freeway": 2500, "SpaceInvaders": 1000}
_TEAMWORK = (
    "Foraging-8x8-2p-2f-coop-v3",
    "MPE/SimpleSpread-v0",
    "Overcooked-v0",
    "rware-tiny-2ag-v2",
)
_WALKERS = "HalfCheetah", "Hopper", "Walker2d", "Ant", "Humanoid"
_FAST_IN_DM_CONTROL = "dm_control/cartpole-swingup-v0", "dm_control/walker-walk-v0"
_PUBLISHED_ON = (
    *(f"{name}-" for name in _WALKERS),
    *(*_FAST_IN_DM_CONTROL, "dm_control/cheetah-run-v0"),
    *("LunarLander-", "MinAtar/", "Craftax-", "MPE/", "Overcooked"),
)


class Trial(NamedTuple):
    """A task, and an algorithm with its preset, or else the fast preset, and then some changes."""

    id: str
    algorithm: str = "ppo"
    parameters: Mapping[str, Any] = {}
    changes: Mapping[str, Any] = {}

    @property
    def name(self) -> str:
        given = (f"{name}={value}" for name, value in {**self.parameters, **self.changes}.items())
        return " ".join([self.algorithm, self.id, *given])

    @property
    def env(self) -> jaxenv.Env:
        return jaxenv.make(self.id, **self.parameters)

    @property
    def settings(self) -> learn.Algorithm:
        if self.algorithm == FAST:
            return learn.fast_preset(self.id, **self.changes)
        return learn.preset(self.id, self.algorithm, **self.changes)

    @property
    def seeds(self) -> range:
        return FAST_SEEDS if self.algorithm == FAST else SEEDS

    @property
    def arguments(self) -> list[str]:
        """What follows `jaxenv train`."""
        words = [self.id]
        if self.algorithm != "ppo":
            words += ["--preset" if self.algorithm == FAST else "--algorithm", self.algorithm]
        for name, value in self.parameters.items():
            words += ["--param", f"{name}={str(value).lower()}"]
        for name, value in self.changes.items():
            flag = name.replace("_", "-")
            words += [f"--no-{flag}"] if value is False else [f"--{flag}", str(value)]
        return words


def default_trial(id: str) -> Trial:
    """Return the trial of PPO's preset, which gives an id its score to expect."""
    return Trial(id, parameters=_PARAMETERS.get(id, {}))


def fast_trials() -> list[Trial]:
    return [Trial(f"{name}-v5", FAST) for name in _WALKERS]


def gymnax_trials() -> list[Trial]:
    """Return PQN on MinAtar without sticky actions and with a time limit, as it is published."""
    return [
        Trial(f"MinAtar/{game}-v1", "pqn", {"sticky_action_prob": 0, "max_steps": limit})
        for game, limit in _GYMNAX_LIMITS.items()
    ]


def other_trials() -> list[Trial]:
    teams = [default_trial(id) for id in ("MPE/SimpleSpread-v0", "Overcooked-v0")]
    return [
        Trial("CartPole-v1", "pqn"),
        *gymnax_trials(),
        Trial(CLASSIC, "pqn"),
        *(each._replace(algorithm="pqn") for each in teams),
        teams[0]._replace(algorithm="pqn", changes={"mixer": "qmix"}),
        *(Trial(id, FAST) for id in _FAST_IN_DM_CONTROL),
        *(Trial(id, "sac") for id in ("Pendulum-v1", "HalfCheetah-v5", "Hopper-v5")),
        Trial(CLASSIC, changes={"steps": 1_000_000}),
        Trial(CLASSIC, "ppo", {"one_hot": False}, {"steps": 1_000_000, "convolution": False}),
        Trial(CRAFTAX, changes={"steps": 4_000_000, "memory_size": 128}),
        Trial("bsuite/MemoryChain-v0", changes={"memory_size": 0}),
        *(default_trial(id)._replace(changes={"central_critic": False}) for id in _TEAMWORK),
    ]


def baseline_trials() -> list[Trial]:
    """Return the rows of the manual's baselines, after those of the fast presets."""
    ids = [id for id in jaxenv.registered() if id.startswith(_PUBLISHED_ON)]
    return sorted([*map(default_trial, ids), *other_trials()], key=lambda trial: trial[:2])


def all_trials() -> list[Trial]:
    return [*fast_trials(), *map(default_trial, jaxenv.registered()), *other_trials()]
