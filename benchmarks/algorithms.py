"""Each algorithm's speed beside Rejax's, with equal settings and neither's evaluation."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import rejax

import jaxenv
from benchmarks import rejax_cartpole
from benchmarks.tables import heading, row
from jaxenv import learn

ROUNDS = 5
PPO = learn.PPO(
    steps=rejax_cartpole.STEPS,
    lanes=4,
    rollout_steps=128,
    minibatches=4,
    learning_rate=2.5e-4,
    normalise_observations=False,
    normalise_rewards=False,
)


def contests() -> Iterator[tuple[str, learn.Algorithm, Any]]:
    for lanes in 4, 64, 512:
        ours = PPO.replace(lanes=lanes, steps=2**19)
        yield "CartPole-v1", ours, rejax_cartpole.configured(lanes, ours.steps)
    for lanes in 64, 512:
        ours = learn.PQN(
            2**20, lanes, minibatches=16, hidden=(64, 64), normalise_observations=False
        )
        sizes = {"num_steps": 32, "num_epochs": 2, "num_minibatches": 16, "td_lambda": 0.65}
        yield "CartPole-v1", ours, _theirs(rejax.PQN, "CartPole-v1", ours, **sizes)
    for lanes, updates in (1, 1), (64, 8):
        ours = learn.SAC(
            4096 * lanes // updates,
            lanes,
            gradient_steps=updates,
            capacity=2**17,
            random_steps=0,
            hidden=(64, 64),
        )
        sizes = {"num_epochs": updates, "buffer_size": 2**17, "fill_buffer": 0, "batch_size": 256}
        yield "Pendulum-v1", ours, _theirs(rejax.SAC, "Pendulum-v1", ours, **sizes)


def report() -> None:
    columns = "Algorithm", "Task", "Lanes", "Thousand steps/s", "Ratio", "Compile, s"
    heading("Equal settings (pairs are ours / Rejax's)", *columns)
    for id, ours, theirs in contests():
        row(type(ours).__name__, id, ours.lanes, *race(jaxenv.make(id), ours, theirs))


def race(env: jaxenv.Env, ours: learn.Algorithm, theirs: Any) -> tuple[str, str, str]:
    key, theirs = jax.random.PRNGKey(0), theirs.replace(eval_callback=lambda *_: ())
    trainers = (
        lambda key: learn.train(key, env, ours)[0],
        lambda key: [x.params for x in vars(theirs.train(key)[0]).values() if hasattr(x, "params")],
    )
    compiled = [timed(lambda f=f: jax.jit(f).lower(key).compile()) for f in trainers]
    turns = [[timed(lambda p=p: p(key))[1] for p, _ in compiled] for _ in range(ROUNDS)]
    own, peer = (ours.steps / statistics.median(x) for x in zip(*turns, strict=True))
    compiling = " / ".join(f"{seconds:.1f}" for _, seconds in compiled)
    return f"{own / 1e3:.3g} / {peer / 1e3:.3g}", f"{own / peer:.2f}x", compiling


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return jax.block_until_ready(function()), time.perf_counter() - start


def _theirs(kind: Any, id: str, ours: Any, **sizes: Any) -> Any:
    return kind.create(
        env=id,
        total_timesteps=ours.steps,
        eval_freq=ours.steps,
        skip_initial_evaluation=True,
        num_envs=ours.lanes,
        learning_rate=float(ours.learning_rate),
        **sizes,
    )
