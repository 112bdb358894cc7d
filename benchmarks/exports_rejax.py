"""Rejax's PPO on our tasks, and on gymnax's own."""

from typing import Any

import gymnax
import jax
import rejax

import jaxenv
from benchmarks.tables import heading, row
from jaxenv.batch.timing import Workload, race_workloads

ROLLOUT_STEPS, STEPS_A_TURN = 128, 8_192


def training(env: Any, params: Any, lanes: int) -> Workload:
    """Return a stretch of training with PureJaxRL's settings, without the evaluations."""
    ppo = rejax.PPO.create(
        env=env,
        env_params=params,
        agent_kwargs={"activation": "tanh"},
        num_envs=lanes,
        num_steps=ROLLOUT_STEPS,
        num_epochs=4,
        num_minibatches=4,
        learning_rate=2.5e-4,
        max_grad_norm=0.5,
    )

    def play(key: jax.Array, state: Any) -> tuple[Any, None]:
        updates = STEPS_A_TURN // (lanes * ROLLOUT_STEPS)
        return jax.lax.scan(lambda ts, _: (ppo.train_iteration(ts), None), state, length=updates)

    return Workload(ppo.init_state, play)


def report() -> None:
    columns = "Task", "Lanes", "Thousand steps/s", "Ratio", "Compile, s"
    heading("Rejax's PPO (pairs are on our task / on gymnax's)", *columns)
    for id in "CartPole-v1", "Pendulum-v1":
        tasks = {"ours": jaxenv.interop.gymnax.to_gymnax(jaxenv.make(id)), "its": gymnax.make(id)}
        for lanes in 4, 64:
            workloads = {name: training(*task, lanes) for name, task in tasks.items()}
            ours, its = race_workloads(workloads, lanes, STEPS_A_TURN // lanes, rounds=21).values()
            row(
                id,
                lanes,
                f"{ours.steps_per_second / 1e3:.0f} / {its.steps_per_second / 1e3:.0f}",
                f"{ours.steps_per_second / its.steps_per_second:.2f}x",
                f"{ours.compile_seconds:.1f} / {its.compile_seconds:.1f}",
            )
