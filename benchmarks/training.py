"""The time to train PPO on CartPole from a shell, beside Rejax's."""

import json
import statistics
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks import rejax_cartpole
from benchmarks.algorithms import PPO, timed
from benchmarks.tables import heading, row

ROUNDS = 3


def report() -> None:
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
        "`jaxenv train` with those settings, and `--no-save`": (*train, "--no-save", *equal),
        "`jaxenv train CartPole-v1 --no-save`, with our smaller preset": (*train, "--no-save"),
        "The same, with its checkpoint, curve and GIF": train,
    }
    with tempfile.TemporaryDirectory() as folder:
        turns = [
            [timed(lambda c=c: _mean_return(c, folder)) for c in commands.values()]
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
