"""Training one trial on one seed, and scoring its agent here and in the original."""

import hashlib
import re
import time
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks import originals
from benchmarks.exactness import PLANAR
from benchmarks.scores.record import MEASURES, Result
from benchmarks.scores.trials import CRAFTAX, Trial
from jaxenv import learn

EPISODES, GAMES, EPISODES_IN_GYMNASIUM = 256, 4096, 30


def fingerprint(trial: Trial) -> str:
    """Return a hash of the training program and its inputs. While it holds, so does a score."""
    arguments = trial.env, trial.settings
    text = learn.train.lower(jax.random.key(0), *arguments).as_text()  # type: ignore[attr-defined]
    numbers: dict[str, int] = {}
    # The names of functions and of results change nothing that is computed.
    text = re.sub(r"@[\w.]+", lambda name: f"@{numbers.setdefault(name[0], len(numbers))}", text)
    digest = hashlib.sha256(re.sub(r'jax.result_info = "[^"]*"', "", text).encode())
    for leaf in jax.tree.leaves(arguments):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:12]


def trained(trial: Trial, seed: int) -> Result:
    env, start = trial.env, time.process_time()
    agent, _ = jax.block_until_ready(learn.train(jax.random.key(seed), env, trial.settings))
    found: dict[str, Any] = {"processor_seconds": time.process_time() - start}
    if env.spec.players:
        found |= _wins(env, agent)
        found["random"] = np.mean(list(_wins(env, None).values()))
    else:
        found |= _returns(env, agent) | {"random": _returns(env, None)["return"]}
    if trial.id in PLANAR:
        there = originals.returns(trial.id, originals.agent_player(agent), EPISODES_IN_GYMNASIUM)
        found["original_return"] = there.mean()
        found["original_error"] = there.std(ddof=1) / np.sqrt(len(there))
    if trial.id == CRAFTAX:
        there = _returns(jaxenv.make(f"craftax:{CRAFTAX}"), agent)
        found |= {f"original_{name}": value for name, value in there.items()}
    return {name: float(f"{value:.5g}") for name, value in found.items()}


@jax.jit
def _returns(env: jaxenv.Env, agent: learn.Policy | None) -> dict[str, jax.Array]:
    """Return an agent's mean return, or that of the first team, and the task's main measure."""
    policy, memory = (agent, agent.memory) if agent else (jaxenv.random_policy(env), None)
    played = jaxenv.evaluate(jax.random.key(999), env, policy, EPISODES, memory=memory)
    returns = played.returns.reshape(EPISODES, -1)
    returns = (returns[:, : env.spec.teams[0][1]] if env.spec.teams else returns).mean(axis=1)
    measures = {name: n for name, n in played.measures(env).items() if name in MEASURES}
    return {"return": returns.mean(), "error": returns.std(ddof=1) / EPISODES**0.5, **measures}


@jax.jit
def _wins(env: jaxenv.Env, agent: learn.Policy | None) -> dict[str, jax.Array]:
    """Return the share of games won against random play, from each side."""
    random = jaxenv.random_policy(env)
    played = jaxenv.evaluate(jax.random.key(999), env, [agent or random, random], GAMES)
    has_won = played.returns[:, 0] > 0
    return {"wins_first": has_won[::2].mean(), "wins_second": has_won[1::2].mean()}
