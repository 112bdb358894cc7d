"""Train the trials whose scores are missing or out of date, and add them to the record."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks.checks import dm_control_reference, lander_reference, mujoco_reference
from benchmarks.learning.record import MEASURES, Result, add_curve, add_result, read_results
from benchmarks.learning.trials import CLASSIC, CRAFTAX, FAST, Trial, all_trials, baseline_trials
from jaxenv import learn

EPISODES, GAMES, EPISODES_IN_THE_ORIGINAL = 256, 4096, 30
# For each id whose original runs on the host, the module that plays an agent in it.
_ORIGINALS = {
    **dict.fromkeys((*mujoco_reference.MUJOCO_IDS, *lander_reference.IDS), mujoco_reference),
    **dict.fromkeys(dm_control_reference.IDS, dm_control_reference),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only trials with one of these in their names")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: all the trial's")
    parser.add_argument("--list", action="store_true", help="only say what would be trained")
    arguments = parser.parse_args()
    for trial in all_trials():
        if not any(word in trial.name for word in arguments.words or [""]):
            continue
        program = fingerprint(trial)
        with tempfile.TemporaryDirectory() as scratch:
            for seed in arguments.seeds or trial.seeds:
                if read_results().get((trial.name, seed), {}).get("program") == program:
                    continue
                print(f"{trial.name}, seed {seed}", flush=True)
                if not arguments.list:
                    record_trial(trial, seed, program, Path(scratch))
        jax.clear_caches()


def record_trial(trial: Trial, seed: int, program: str, scratch: Path) -> None:
    found = time_command(trial, seed, scratch)
    run = learn.load_run(scratch / str(seed))
    found = {name: float(f"{x:.5g}") for name, x in (found | score(trial, run.agent())).items()}
    add_result({"trial": trial.name, "seed": seed, "program": program, **found})
    if trial.algorithm == FAST or trial in baseline_trials():
        add_curve(trial, run, found["return"])


def time_command(trial: Trial, seed: int, scratch: Path) -> Result:
    """Run `jaxenv train` to its exit. A fast preset compiles for each seed, and any other once."""
    cache = scratch / f"cache-{seed if trial.algorithm == FAST else 'all'}"
    command = [sys.executable, "-m", "jaxenv", "train", *trial.arguments, "--seed", str(seed)]
    began, used = time.monotonic(), os.times()
    subprocess.run(
        [*command, "--out", scratch / str(seed)],
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)},
        check=True,
    )
    now = os.times()
    return {
        "seconds": time.monotonic() - began,
        "processor_seconds": sum(now[2:4]) - sum(used[2:4]),
    }


def fingerprint(trial: Trial) -> str:
    """Return a hash of the training program and its inputs. While it holds, so does a score."""
    arguments = trial.env, trial.settings
    text = jax.jit(learn.train).lower(jax.random.key(0), *arguments).as_text()
    numbers: dict[str, int] = {}
    # The names of functions and of results change nothing that is computed.
    text = re.sub(r"@[\w.]+", lambda name: f"@{numbers.setdefault(name[0], len(numbers))}", text)
    digest = hashlib.sha256(re.sub(r'jax.result_info = "[^"]*"', "", text).encode())
    for leaf in jax.tree.leaves(arguments):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:12]


def score(trial: Trial, agent: learn.Policy) -> Result:
    """Score an agent here and in the original."""
    env = trial.env
    found: dict[str, Any] = {}
    if env.spec.players:
        found |= _evaluate_wins(env, agent)
        found["random"] = np.mean(list(_evaluate_wins(env, None).values()))
    else:
        found |= _evaluate_returns(env, agent) | {"random": _evaluate_returns(env, None)["return"]}
    if original := _ORIGINALS.get(trial.id):
        player = original.make_agent_player(agent)
        there = original.play_episodes(trial.id, player, EPISODES_IN_THE_ORIGINAL)
        found["original_return"] = there.mean()
        found["original_error"] = there.std(ddof=1) / np.sqrt(len(there))
    if trial.id in (CLASSIC, CRAFTAX) and not trial.parameters:
        there = _evaluate_returns(jaxenv.make(f"craftax:{trial.id}"), agent)
        found |= {f"original_{name}": value for name, value in there.items()}
    return found


@jax.jit
def _evaluate_returns(env: jaxenv.Env, agent: learn.Policy | None) -> dict[str, jax.Array]:
    """Return an agent's mean return, or that of the first team, and the task's main measure."""
    policy, memory = (agent, agent.memory) if agent else (jaxenv.random_policy(env), None)
    played = jaxenv.evaluate(jax.random.key(999), env, policy, EPISODES, memory=memory)
    returns = played.returns.reshape(EPISODES, -1)
    returns = (returns[:, : env.spec.teams[0][1]] if env.spec.teams else returns).mean(axis=1)
    measures = {name: n for name, n in played.measures(env).items() if name in MEASURES}
    return {"return": returns.mean(), "error": returns.std(ddof=1) / EPISODES**0.5, **measures}


@jax.jit
def _evaluate_wins(env: jaxenv.Env, agent: learn.Policy | None) -> dict[str, jax.Array]:
    """Return the share of games won against random play, from each side."""
    random = jaxenv.random_policy(env)
    played = jaxenv.evaluate(jax.random.key(999), env, [agent or random, random], GAMES)
    has_won = played.returns[:, 0] > 0
    return {"wins_first": has_won[::2].mean(), "wins_second": has_won[1::2].mean()}


if __name__ == "__main__":
    main()
