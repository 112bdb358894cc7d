"""The time until SBX's SAC and Rejax's PPO reach the scores that the fast presets are for."""

import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from benchmarks.harness.tables import Report, cell, ratio
from benchmarks.learning import record
from benchmarks.learning.published import TARGETS
from benchmarks.learning.trials import FAST, SEEDS, Trial
from jaxenv import learn

IDS = "HalfCheetah-v5", "Walker2d-v5"
_EPISODES, _SECONDS_BETWEEN_SCORES = 10, 30

Stretches = Iterator[tuple[int, Callable[[], float]]]
"""Training that pauses now and then, with the steps so far and a way to score the agent."""


def report_sbx(report: Report) -> None:
    entries = {"the zoo's settings": _zoo_sac, "settings like our fast SAC's": _light_sac}
    _race(report, "SBX's SAC on Gymnasium", entries, patience=20)


def report_rejax(report: Report) -> None:
    entries = {"settings like our fast PPO's": _rejax_ppo}
    _race(report, "Rejax's PPO on our export", entries, patience=5)


def _race(
    report: Report, title: str, entries: dict[str, Callable[[str], Stretches]], patience: int
) -> None:
    table = report.add_table(
        title,
        *("Task", "With", "Steps", "Best score", "Reached the target", "Minutes", "Over ours"),
        method=f"One seed. The peer's clock stops while it is scored, on {_EPISODES} episodes "
        f"every {_SECONDS_BETWEEN_SCORES} s, and its first score at the target ends the race. "
        f"It is stopped once it has had {patience} times as long as our command. "
        "Ours is the median on record for the whole command, which `make scores ARGS=fast` takes.",
    )
    for id in IDS:
        ours = median(each["seconds"] for each in record.find_results(Trial(id, FAST).name))
        for name, train in entries.items():
            steps, best, seconds = time_until(TARGETS[id], train(id), patience * ours)
            reached = "Yes" if best >= TARGETS[id] else "No"
            figures = cell("{:,.0f}", best), reached, cell("{:.1f}", seconds / 60)
            table.add_row(id, name, steps, *figures, ratio(seconds / ours))


def time_until(target: float, stretches: Stretches, limit: float) -> tuple[int, float, float]:
    """Return the steps, the best score and the seconds when it is reached, or training ends."""
    steps, best, last_scored, began = 0, -np.inf, 0.0, time.monotonic()
    for steps, score in stretches:  # noqa: B007
        seconds = time.monotonic() - began
        if seconds - last_scored >= _SECONDS_BETWEEN_SCORES or seconds >= limit:
            best, last_scored = max(best, score()), seconds
            began = time.monotonic() - seconds
            if best >= target or seconds >= limit:
                break
    return steps, best, last_scored


def _zoo_sac(id: str) -> Stretches:
    return _sbx_sac(id, lanes=1)


def _light_sac(id: str) -> Stretches:
    ours = learn.fast_preset("HalfCheetah-v5")
    return _sbx_sac(
        id,
        lanes=ours.lanes,
        batch_size=ours.batch_size,
        learning_rate=1e-3,  # It has no normalised critic to bear ours.
        tau=0.02,
        gamma=0.98 if id == "HalfCheetah-v5" else 0.99,
        buffer_size=200_000,
        policy_kwargs={"net_arch": list(ours.hidden)},
    )


def _sbx_sac(id: str, lanes: int, **settings: Any) -> Stretches:
    import sbx
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    task, trial_task = make_vec_env(id, lanes), make_vec_env(id, _EPISODES)
    model = sbx.SAC("MlpPolicy", task, learning_starts=10_000, seed=SEEDS[0], **settings)
    while True:
        model.learn(500 * lanes, reset_num_timesteps=False)
        yield model.num_timesteps, lambda: evaluate_policy(model, trial_task, _EPISODES)[0]


def _rejax_ppo(id: str) -> Stretches:
    from benchmarks.learning.rejax_ppo import make_ppo_like

    env, ours = jaxenv.make(id), learn.fast_preset("Walker2d-v5")
    exported, params = jaxenv.interop.gymnax.to_gymnax(env)
    if id == "HalfCheetah-v5":
        ours = ours.replace(gamma=learn.preset(id).gamma)
    ppo = make_ppo_like(ours, env=exported, env_params=params)

    @jax.jit
    def score(state: Any) -> jax.Array:
        def mean_action(key: jax.Array, timestep: jaxenv.TimeStep) -> jax.Array:
            seen = ppo.normalize_obs(state.obs_rms_state, timestep.observation)
            spread = ppo.actor.apply(state.actor_ts.params, seen, method="_action_dist")
            return spread.mean().clip(-1, 1)

        return jaxenv.evaluate(jax.random.key(999), env, mean_action, _EPISODES).mean

    state, update = ppo.init_state(jax.random.PRNGKey(SEEDS[0])), jax.jit(ppo.train_iteration)
    # Some of its first state is integers that become floats, which would compile it twice.
    state = jax.tree.map(lambda x, like: jnp.array(x, like.dtype), state, update.eval_shape(state))
    while True:
        state = update(state)
        yield int(state.global_step), lambda state=state: float(score(state))
