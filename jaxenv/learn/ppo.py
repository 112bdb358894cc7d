"""Training as pure functions: a first state, one update, and a scan over updates."""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.batch import keys
from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.rollout import RolloutState, Trajectory, first_state, rollout
from jaxenv.core.arrays import select
from jaxenv.core.env import Env
from jaxenv.core.pytree import Record
from jaxenv.learn import normalisers
from jaxenv.learn.advantages import advantages
from jaxenv.learn.agent import Agent, TeamView, teams
from jaxenv.learn.normalisers import RunningStatistics
from jaxenv.learn.optimise import Samples, first_optimiser_state, optimise
from jaxenv.learn.settings import Settings
from jaxenv.learn.teams import EVERYONE, Team, teams_of
from jaxenv.specs import EnvSpec

Task: TypeAlias = Env | HostBatch


class Totals(Record):
    """Each lane's sums over its episode so far."""

    reward: jax.Array
    discounted: jax.Array
    length: jax.Array


class Learner(Record):
    """Everything that training carries from one update to the next, as plain arrays."""

    key_words: jax.Array
    updates: jax.Array
    agent: Agent
    optimiser: Any
    play: RolloutState
    totals: Totals
    returns: dict[str, RunningStatistics]


@jax.jit
def train(
    key: jax.Array, env: Task, settings: Settings | None = None
) -> tuple[Agent, dict[str, jax.Array]]:
    """Train PPO on `env`, and return the agent and each update's metrics.

    It is a pure function, so `vmap` runs many keys, settings or env parameters in one program.
    The metrics' `mean_return` and `mean_length` are NaN for an update in which no episode ended.
    `env` may be a `HostBatch` of `settings.lanes` lanes.
    """
    settings = settings or Settings()
    learner, metrics = jax.lax.scan(
        lambda learner, _: update(learner, env, settings),
        begin(key, env, settings),
        length=settings.updates,
    )
    return learner.agent, metrics


def begin(key: jax.Array, env: Task, settings: Settings, schedule: Any = None) -> Learner:
    agent_key, reset_key, run_key = jax.random.split(keys.flat(key), 3)
    agent = Agent.untrained(agent_key, spec_of(env), settings)
    play = first_state(reset_key, _batch(env, settings, schedule), agent.memory)
    nothing = jnp.zeros(play.timestep.reward.shape, jnp.float32)
    return Learner(
        key_words=keys.words(run_key),
        updates=jnp.zeros((), jnp.int32),
        agent=agent,
        optimiser=first_optimiser_state(agent, settings),
        play=play,
        totals=Totals(nothing, nothing, jnp.zeros(settings.lanes, jnp.int32)),
        returns={team.name: RunningStatistics.empty() for team in teams(agent)},
    )


def update(learner: Learner, env: Task, settings: Settings) -> tuple[Learner, dict[str, jax.Array]]:
    """Play one rollout and learn from it."""
    agent, run_key = learner.agent, jax.random.wrap_key_data(learner.key_words, impl=keys.FLAT)
    play_key, order_key = (jax.random.fold_in(run_key, 2 * learner.updates + i) for i in (0, 1))
    play, trajectory = rollout(
        play_key,
        _batch(env, settings),
        agent.replace(greedy=False),
        settings.rollout_steps,
        start=learner.play,
        memory=agent.memory,
    )
    totals, history = _add_up(learner.totals, trajectory, settings.gamma)

    samples, returns, statistics = {}, dict(learner.returns), dict(agent.statistics)
    for team in teams(agent):
        reward = team.part(trajectory.reward, 2).astype(jnp.float32)
        if settings.normalise_rewards:
            returns[team.name] = returns[team.name].update(team.part(history.discounted, 2))
            reward = reward / normalisers.reward_scale(returns[team.name])
        memory = team.part(learner.play.memory, 1)
        samples[team.name] = _samples(agent, team, trajectory, reward, memory, settings)
        if settings.normalise_observations:
            statistics[team.name] = normalisers.with_observations(
                team.spec.observation, statistics[team.name], samples[team.name].observation
            )

    rate = settings.learning_rate * (1 - learner.updates / settings.updates)
    agent, optimiser, terms = optimise(order_key, agent, learner.optimiser, samples, settings, rate)
    # The statistics move only now, so that the loss has seen what the policy saw as it acted.
    agent = agent.replace(statistics=statistics)
    learner = Learner(
        learner.key_words, learner.updates + 1, agent, optimiser, play, totals, returns
    )
    return learner, _episode_metrics(agent, history, trajectory.done) | terms


def spec_of(task: Task) -> EnvSpec:
    """Return one lane's spec."""
    return task.env_spec if isinstance(task, HostBatch) else task.spec


def _batch(task: Task, settings: Settings, schedule: Any = None) -> Any:
    if not isinstance(task, HostBatch):
        return Batch(task, settings.lanes, schedule=schedule)
    if task.n != settings.lanes:
        raise ValueError(f"the HostBatch has {task.n} lanes; pass Settings(lanes={task.n})")
    return task


def _add_up(totals: Totals, trajectory: Trajectory, gamma: Any) -> tuple[Totals, Totals]:
    """Return the totals to carry on with, and those after each step."""

    def step(totals: Totals, inputs: tuple[jax.Array, jax.Array]) -> tuple[Totals, Totals]:
        reward, done = inputs
        discounted = jnp.asarray(gamma, jnp.float32) * totals.discounted + reward
        totals = Totals(totals.reward + reward, discounted, totals.length + 1)
        return select(done, jax.tree.map(jnp.zeros_like, totals), totals), totals

    return jax.lax.scan(step, totals, (trajectory.reward.astype(jnp.float32), trajectory.done))


def _samples(
    agent: Agent,
    team: Team,
    trajectory: Trajectory,
    reward: jax.Array,
    memory: Any,
    settings: Settings,
) -> Samples:
    """Judge a rollout in one batch, which is cheaper than running the critic at each step."""
    view = TeamView(agent, team)
    observation, mask, action, next_observation = team.part(
        (
            trajectory.observation,
            trajectory.action_mask,
            trajectory.action,
            trajectory.next_observation,
        ),
        2,
    )
    memories, features = view.recall(memory, observation, trajectory.done)
    distribution, value = view.decide(features, mask)
    _, next_features = view.remember(memories, view.perceive(next_observation))
    advantage = advantages(
        reward=reward,
        value=value,
        next_value=view.decide(next_features)[1],
        terminated=trajectory.terminated,
        truncated=trajectory.truncated,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
    )
    return Samples(
        observation=observation,
        mask=mask,
        action=action,
        done=trajectory.done,
        memory=None if memory is None else memory[None],
        log_prob=distribution.log_prob(action),
        advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
        target=advantage + value,
    )


def _episode_metrics(agent: Agent, history: Totals, done: jax.Array) -> dict[str, jax.Array]:
    episodes = done.sum()

    def mean(values: jax.Array) -> jax.Array:
        return jnp.where(done, values.reshape(*done.shape, -1).mean(axis=-1), 0).sum() / episodes

    metrics = {"mean_return": mean(history.reward), "mean_length": mean(history.length)}
    for team in teams_of(agent.spec, separate=True):
        if team.name != EVERYONE:
            metrics[f"mean_return_{team.name}"] = mean(team.part(history.reward, 2))
    return metrics | {"episodes": episodes}
