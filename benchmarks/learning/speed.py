"""Training speed beside Rejax's: each algorithm, a whole command, and its PPO on our tasks."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import gymnax
import jax
import numpy as np
import rejax

import jaxenv
from benchmarks.harness.speed import time_call
from benchmarks.harness.tables import Cell, Report, cell, pair
from benchmarks.learning import rejax_cartpole
from benchmarks.learning.rejax_cartpole import PUREJAXRL_SETTINGS
from jaxenv import learn
from jaxenv.batch.timing import Workload, race_workloads

ROUNDS, COMMAND_ROUNDS = 5, 3
EXPORT_STEPS_A_TURN = 8_192
PPO = learn.PPO(
    steps=rejax_cartpole.STEPS,
    lanes=4,
    rollout_steps=128,
    minibatches=4,
    learning_rate=2.5e-4,
    normalise_observations=False,
    normalise_rewards=False,
)


def report_algorithms(report: Report) -> None:
    table = report.add_table(
        "Training with equal settings (pairs are ours / Rejax's)",
        *("Algorithm", "Task", "Lanes", "Thousand steps/s", "Ratio", "Compile, s"),
        method=f"Compiled runs take turns, with no evaluation, and the median of {ROUNDS} counts.",
    )
    for id, ours, theirs in _pair_algorithms():
        cells = _race_algorithms(jaxenv.make(id), ours, theirs)
        table.add_row(type(ours).__name__, id, ours.lanes, *cells)


def report_command_line(report: Report) -> None:
    train = "-m", "jaxenv", "train", "CartPole-v1", "--json"
    equal = []
    for name, value in vars(PPO).items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            equal.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None and np.size(value):
            equal.append(f"--{flag}={','.join(map(str, np.ravel(value)))}")
    commands = {
        "Rejax with PureJaxRL's settings": (rejax_cartpole.__file__,),
        "`jaxenv train` with those settings": (*train, *equal),
        "`jaxenv train CartPole-v1`, with our smaller preset": train,
    }
    table = report.add_table(
        "From process start to exit (pairs are the first time / with a compilation cache)",
        *("Command", "Mean return", "Seconds", "Ratio"),
        method=f"Each trains PPO on CartPole in turn, and the median of {COMMAND_ROUNDS} counts.",
    )
    turns = np.array([[*map(_run_twice, commands.values())] for _ in range(COMMAND_ROUNDS)])
    medians = np.median(turns, axis=0)
    for name, (score, *seconds) in zip(commands, medians, strict=True):
        ratios = pair("{:.1f}x", *medians[0, 1:] / seconds)
        table.add_row(name, cell("{:.0f}", score), pair("{:.1f}", *seconds), ratios)


def report_exports(report: Report) -> None:
    table = report.add_table(
        "Rejax's PPO (pairs are on our task / on gymnax's)",
        *("Task", "Lanes", "Thousand steps/s", "Ratio", "Compile, s"),
        method=f"The two take turns at {EXPORT_STEPS_A_TURN:,} steps of training with PureJaxRL's "
        "settings, and the median round counts.",
    )
    for id in "CartPole-v1", "Pendulum-v1":
        tasks = {"ours": jaxenv.interop.gymnax.to_gymnax(jaxenv.make(id)), "its": gymnax.make(id)}
        for lanes in 4, 64:
            workloads = {name: _make_rejax_workload(*task, lanes) for name, task in tasks.items()}
            steps = EXPORT_STEPS_A_TURN // lanes
            ours, its = race_workloads(workloads, lanes, steps, rounds=21).values()
            table.add_row(
                id,
                lanes,
                pair("{:.0f}", ours.steps_per_second / 1e3, its.steps_per_second / 1e3),
                cell("{:.2f}x", ours.steps_per_second / its.steps_per_second),
                pair("{:.1f}", ours.compile_seconds, its.compile_seconds),
            )


def _pair_algorithms() -> Iterator[tuple[str, learn.Algorithm, Any]]:
    """Yield a task, our algorithm, and Rejax's with equal settings."""
    for lanes in 4, 64, 512:
        ours = PPO.replace(lanes=lanes, steps=2**19)
        yield "CartPole-v1", ours, rejax_cartpole.make_ppo(lanes, ours.steps)
    for lanes in 64, 512:
        ours = learn.PQN(
            steps=2**20, lanes=lanes, minibatches=16, hidden=(64, 64), normalise_observations=False
        )
        sizes = {"num_steps": 32, "num_epochs": 2, "num_minibatches": 16, "td_lambda": 0.65}
        yield "CartPole-v1", ours, _make_rejax(rejax.PQN, "CartPole-v1", ours, **sizes)
    for lanes, updates in (1, 1), (64, 8):
        ours = learn.SAC(
            steps=4096 * lanes // updates,
            lanes=lanes,
            gradient_steps=updates,
            capacity=2**17,
            random_steps=0,
            hidden=(64, 64),
        )
        sizes = {"num_epochs": updates, "buffer_size": 2**17, "fill_buffer": 0, "batch_size": 256}
        yield "Pendulum-v1", ours, _make_rejax(rejax.SAC, "Pendulum-v1", ours, **sizes)


def _make_rejax(kind: Any, id: str, ours: Any, **sizes: Any) -> Any:
    return kind.create(
        env=id,
        total_timesteps=ours.steps,
        eval_freq=ours.steps,
        skip_initial_evaluation=True,
        num_envs=ours.lanes,
        learning_rate=float(ours.learning_rate),
        **sizes,
    )


def _race_algorithms(env: jaxenv.Env, ours: learn.Algorithm, theirs: Any) -> list[Cell]:
    key, theirs = jax.random.PRNGKey(0), theirs.replace(eval_callback=lambda *_: ())
    trainers = (
        lambda key: learn.train(key, env, ours)[0],
        lambda key: [x.params for x in vars(theirs.train(key)[0]).values() if hasattr(x, "params")],
    )
    compiled = [time_call(lambda f=f: jax.jit(f).lower(key).compile()) for f in trainers]
    turns = [[time_call(lambda p=p: p(key))[1] for p, _ in compiled] for _ in range(ROUNDS)]
    our_rate, their_rate = (ours.steps / statistics.median(x) for x in zip(*turns, strict=True))
    return [
        pair("{:.3g}", our_rate / 1e3, their_rate / 1e3),
        cell("{:.2f}x", our_rate / their_rate),
        pair("{:.1f}", *(seconds for _, seconds in compiled)),
    ]


def _run_twice(arguments: tuple[str, ...]) -> tuple[float, float, float]:
    """Return the mean return that it prints, and its seconds with an empty cache and then again."""
    with tempfile.TemporaryDirectory() as folder:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": os.path.join(folder, "cache"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }

        def run() -> bytes:
            # Without -P, this folder's modules would shadow any package of the same name.
            command = [sys.executable, "-P", *arguments]
            return subprocess.check_output(command, cwd=folder, env=os.environ | cache)

        (output, first), (_, second) = time_call(run), time_call(run)
    return json.loads(output.splitlines()[-1])["mean_return"], first, second


def _make_rejax_workload(env: Any, params: Any, lanes: int) -> Workload:
    """Return a stretch of training with PureJaxRL's settings, without the evaluations."""
    ppo = rejax.PPO.create(
        env=env,
        env_params=params,
        agent_kwargs={"activation": "tanh"},
        num_envs=lanes,
        **PUREJAXRL_SETTINGS,
    )

    def play(key: jax.Array, state: Any) -> tuple[Any, None]:
        updates = EXPORT_STEPS_A_TURN // (lanes * PUREJAXRL_SETTINGS["num_steps"])
        return jax.lax.scan(lambda ts, _: (ppo.train_iteration(ts), None), state, length=updates)

    return Workload(ppo.init_state, play)
