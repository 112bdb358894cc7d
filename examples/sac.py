"""Soft actor-critic on Pendulum, with its preset. It scores about -150 over 256 fresh episodes.

The same from a shell, with a run folder: jaxenv train Pendulum-v1 --algorithm sac
"""

import argparse

from jaxenv import learn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)

run = learn.run("Pendulum-v1", "sac", seed=parser.parse_args().seed)
print(f"mean return {run.score['mean_return']:.1f}")
