"""The scores on record, other than those that docs/environments.md gives. See `make scores`."""

from benchmarks.exactness import PLANAR
from benchmarks.scores import record
from benchmarks.scores.trials import CRAFTAX, Trial, others, usual
from benchmarks.tables import heading, row

# Those that also play in the original.
TRANSFERRED = *PLANAR, CRAFTAX
# By CleanRL for the bodies, and for MinAtar by gymnax (PPO) and by Ajax (PQN).
PUBLISHED = {
    ("ppo", "HalfCheetah-v5"): "1,443",
    ("ppo", "Hopper-v5"): "2,383",
    ("ppo", "Walker2d-v5"): "2,288",
    ("sac", "HalfCheetah-v5"): "10,310",
    ("sac", "Hopper-v5"): "2,686",
    ("ppo", "MinAtar/Asterix-v1"): "15",
    ("ppo", "MinAtar/Breakout-v1"): "28",
    ("ppo", "MinAtar/Freeway-v1"): "58",
    ("ppo", "MinAtar/SpaceInvaders-v1"): "131",
    ("pqn", "MinAtar/Asterix-v1"): "18.7",
    ("pqn", "MinAtar/Breakout-v1"): "70.7",
    ("pqn", "MinAtar/Freeway-v1"): "65.1",
    ("pqn", "MinAtar/SpaceInvaders-v1"): "154.7",
}


def report() -> None:
    heading(
        "Mean return of each seed",
        *("Algorithm", "Task", "Steps", "Here", "In the original", "Published", "Minutes"),
    )
    for trial in sorted([*map(usual, TRANSFERRED), *others()], key=lambda each: each[:2]):
        if results := record.of(trial.name):
            _row(trial, results)


def _row(trial: Trial, results: list[record.Result]) -> None:
    given = {**trial.parameters, **trial.changes}
    task = [trial.id, *(f"`{name}={value}`" for name, value in given.items() if name != "steps")]
    steps = f"{trial.settings.steps:,}"
    row(
        trial.algorithm.upper(),
        " ".join(task),
        steps,
        record.returns(results),
        record.returns(results, "original_"),
        PUBLISHED.get((trial.algorithm, trial.id), ""),
        record.minutes(results),
    )
