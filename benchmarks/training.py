"""PPO's speed beside Rejax's, on CartPole."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import jaxenv
from benchmarks import rejax_cartpole
from benchmarks.tables import heading, row
from jaxenv import learn

ROUNDS = 3
EQUAL_SETTINGS = learn.Settings(
    steps=rejax_cartpole.STEPS,
    lanes=4,
    rollout_steps=128,
    minibatches=4,
    learning_rate=2.5e-4,
    normalise_observations=False,
    normalise_rewards=False,
)


def report() -> None:
    equal_settings()
    from_process_start()


def equal_settings() -> None:
    columns = "Lanes", "Thousand steps/s", "Ratio", "Compile, s", "Ratio"
    heading("PPO with equal settings (pairs are ours / Rejax's)", *columns)
    env, key = jaxenv.make("CartPole-v1"), jax.random.PRNGKey(0)
    for lanes in 4, 64:
        settings = EQUAL_SETTINGS.replace(lanes=lanes)
        theirs = rejax_cartpole.configured(lanes).replace(eval_callback=lambda *_: ())
        trainers = (
            lambda key, settings=settings: learn.train(key, env, settings)[0],
            lambda key, theirs=theirs: theirs.train(key)[0].actor_ts.params,
        )
        programs, compiling = zip(
            *(_timed(lambda f=f: jax.jit(f).lower(key).compile()) for f in trainers), strict=True
        )
        turns = [[_timed(lambda p=p: p(key))[1] for p in programs] for _ in range(ROUNDS)]
        ours, peer = (settings.steps / statistics.median(x) for x in zip(*turns, strict=True))
        row(
            lanes,
            f"{ours / 1e3:.0f} / {peer / 1e3:.0f}",
            f"{ours / peer:.2f}x",
            "{:.2f} / {:.2f}".format(*compiling),
            f"{compiling[0] / compiling[1]:.2f}",
        )


def from_process_start() -> None:
    train = "-m", "jaxenv", "train", "CartPole-v1", "--json"
    equal = []
    for name, value in vars(EQUAL_SETTINGS).items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            equal.append(f"--{flag}" if value else f"--no-{flag}")
        elif np.size(value):
            equal.append(f"--{flag}={','.join(map(str, np.ravel(value)))}")
    commands = {
        "Rejax with PureJaxRL's settings": (rejax_cartpole.__file__,),
        "`jaxenv train` with those settings, and `--no-save`": (*train, "--no-save", *equal),
        "`jaxenv train CartPole-v1 --no-save`, with our smaller preset": (*train, "--no-save"),
        "The same, with its checkpoint, curve and GIF": train,
    }
    with tempfile.TemporaryDirectory() as folder:
        turns = [
            [_timed(lambda c=c: _mean_return(c, folder)) for c in commands.values()]
            for _ in range(ROUNDS)
        ]
    seconds = [statistics.median(s for _, s in each) for each in zip(*turns, strict=True)]
    heading("From process start to exit", "Command", "Mean return", "Seconds", "Ratio")
    for name, (score, _), own in zip(commands, turns[0], seconds, strict=True):
        row(name, f"{score:.0f}", f"{own:.1f}", f"{seconds[0] / own:.1f}x")


def _mean_return(arguments: tuple[str, ...], folder: str) -> float:
    # Without -P, this folder's modules would shadow any package of the same name.
    command = [sys.executable, "-P", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])["mean_return"]


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return jax.block_until_ready(function()), time.perf_counter() - start
