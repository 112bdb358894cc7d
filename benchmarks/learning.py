"""The scores on record, other than those that docs/environments.md gives. See `make scores`."""

from benchmarks.scores import record
from benchmarks.scores.trials import CRAFTAX, Trial, others, usual
from benchmarks.tables import heading, row

# Those that also play in the original.
TRANSFERRED = (
    *("HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "InvertedDoublePendulum-v5"),
    *("InvertedPendulum-v5", "Reacher-v5", "Swimmer-v5", CRAFTAX),
)


def report() -> None:
    heading(
        "Mean return of each seed",
        *("Algorithm", "Task", "Steps", "Here", "In the original", "Minutes a seed"),
    )
    for trial in sorted([*map(usual, TRANSFERRED), *others()], key=lambda each: each[:2]):
        if results := record.of(trial.name):
            _row(trial, results)


def _row(trial: Trial, results: list[record.Result]) -> None:
    def each_seed(prefix: str) -> str:
        scores = record.listed(results, f"{prefix}score")
        return record.listed(results, f"{prefix}return") + (scores and f" (score {scores})")

    given = {**trial.parameters, **trial.changes}
    task = [trial.id, *(f"`{name}={value}`" for name, value in given.items() if name != "steps")]
    minutes = max(result["processor_seconds"] for result in results) / 60
    steps = f"{trial.settings.steps:,}"
    row(
        trial.algorithm.upper(),
        " ".join(task),
        steps,
        *map(each_seed, ("", "original_")),
        f"{minutes:.1f}",
    )
