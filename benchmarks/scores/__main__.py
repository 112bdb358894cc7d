"""Train the trials whose scores are missing or out of date, and add them to the record."""

import argparse

import jax

from benchmarks.scores import record, training
from benchmarks.scores.trials import SEEDS, every_trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only trials with one of these in their names")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--list", action="store_true", help="only say what would be trained")
    arguments = parser.parse_args()
    for trial in every_trial():
        if not any(word in trial.name for word in arguments.words or [""]):
            continue
        program = training.fingerprint(trial)
        for seed in arguments.seeds:
            if record.read().get((trial.name, seed), {}).get("program") == program:
                continue
            print(f"{trial.name}, seed {seed}", flush=True)
            if not arguments.list:
                scores = training.trained(trial, seed)
                record.add({"trial": trial.name, "seed": seed, "program": program, **scores})
        jax.clear_caches()


main()
