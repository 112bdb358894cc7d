"""Training as pure functions: a first state, one update, and a scan over updates."""

import functools
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec

from jaxenv.batch.batch import Batch
from jaxenv.batch.devices import lanes_per_device
from jaxenv.batch.host import HostBatch
from jaxenv.batch.rollout import RolloutState, Trajectory, first_state, rollout
from jaxenv.batch.tuning import UNTUNED, Tuning
from jaxenv.core import keys
from jaxenv.core.env import Env
from jaxenv.core.pytree import Record
from jaxenv.core.views import View
from jaxenv.core.wrapper import Wrapper
from jaxenv.learn import deaths, normalisers
from jaxenv.learn.advantages import advantages
from jaxenv.learn.agent import Agent, TeamView, teams
from jaxenv.learn.episodes import Totals, add_up, episode_metrics, with_gaps
from jaxenv.learn.normalisers import RunningStatistics
from jaxenv.learn.optimise import Samples, first_optimiser_state, optimise
from jaxenv.learn.settings import Settings
from jaxenv.learn.teams import Team
from jaxenv.specs import EnvSpec

Task: TypeAlias = Env | HostBatch


class Learner(Record):
    """Everything that training carries from one update to the next, as plain arrays."""

    key_words: jax.Array
    updates: jax.Array
    agent: Agent
    optimiser: Any
    play: RolloutState
    totals: Totals
    returns: dict[str, RunningStatistics]


class _Decentralised(Wrapper):
    """PPO's critic sees what its actor does, so a learner neither computes nor stores more."""

    @property
    def spec(self) -> EnvSpec:
        return self.env.spec.replace(global_state=None)


def train(
    key: jax.Array, env: Task, settings: Settings | None = None, *, mesh: Mesh | None = None
) -> tuple[Agent, dict[str, jax.Array]]:
    """Train PPO on `env`, and return the agent and each update's metrics.

    It is a pure function, so `vmap` runs many keys, settings or env parameters in one program.
    In an update whose count of `episodes` is 0, `mean_return` and `mean_length` are NaN, or 0 under
    `jax.debug_nans`. `env` may be a `HostBatch` of `settings.lanes` lanes. The devices of a `mesh`
    share out the lanes and average their gradients.
    """
    if isinstance(env, Batch):
        raise TypeError(
            f"train makes its own Batch: pass batch.env and Settings(lanes={env.n}), "
            "with wrappers.Randomize for parameters that vary"
        )
    if not isinstance(env, Task):
        raise TypeError(f"train needs an Env, as from jaxenv.make, or a HostBatch, got {env!r}")
    if not isinstance(settings, Settings | None):
        raise TypeError(f"train needs a learn.Settings, as from learn.preset, got {settings!r}")
    # JAX does not trace anew when that switch changes, so it has to be an argument.
    return _train(key, env, settings, mesh=mesh, shuns_nans=jax.debug_nans.value)


@functools.partial(jax.jit, static_argnames=("mesh", "shuns_nans"))
def _train(
    key: jax.Array,
    env: Task,
    settings: Settings | None = None,
    *,
    mesh: Mesh | None = None,
    shuns_nans: bool = False,
) -> tuple[Agent, dict[str, jax.Array]]:
    settings = settings or Settings()
    learner, metrics = jax.lax.scan(
        lambda learner, _: update(learner, env, settings, mesh),
        begin(key, env, settings),
        length=settings.updates,
    )
    return learner.agent, metrics if shuns_nans else with_gaps(metrics)


# So that `train` compiles ahead of time, as any jitted function does.
vars(train).update(trace=_train.trace, lower=_train.lower, eval_shape=_train.eval_shape)


def begin(key: jax.Array, env: Task, settings: Settings, schedule: Any = None) -> Learner:
    agent_key, reset_key, run_key = jax.random.split(keys.additive(key), 3)
    agent = Agent.untrained(agent_key, spec_of(env), settings)
    play = first_state(reset_key, _batch(env, settings.lanes, Tuning(schedule)), agent.memory)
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


def update(
    learner: Learner,
    env: Task,
    settings: Settings,
    mesh: Mesh | None = None,
    tuning: Tuning = UNTUNED,
) -> tuple[Learner, dict[str, jax.Array]]:
    """Play one rollout and learn from it."""
    if mesh is None:
        return _update(learner, env, settings, devices=(), tuning=tuning)
    check_mesh(env, settings, mesh)
    # Auto axes take the learner wherever it lies, and leave its type as it is.
    mesh = Mesh(mesh.devices, mesh.axis_names)
    shared, split = PartitionSpec(), PartitionSpec(mesh.axis_names)
    layout = learner_layout(shared, split)
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        return jax.shard_map(
            functools.partial(_update, devices=mesh.axis_names, tuning=tuning),
            mesh=mesh,
            in_specs=(layout, shared, shared),
            out_specs=(layout, shared),
            check_vma=False,
        )(learner, env, settings)


def learner_layout(shared: Any, split: Any) -> Learner:
    """Return a learner with `split` for each part that has an axis of lanes, and else `shared`."""
    return Learner(shared, shared, shared, shared, play=split, totals=split, returns=shared)


def check_mesh(env: Task, settings: Settings, mesh: Mesh) -> None:
    if isinstance(env, HostBatch):
        raise ValueError("a simulator outside JAX cannot be spread over devices")
    try:
        settings.replace(lanes=lanes_per_device(settings.lanes, mesh))
    except ValueError as error:
        raise ValueError(f"on {mesh.size} devices, {error}") from None


def _update(
    learner: Learner, env: Task, settings: Settings, devices: tuple[str, ...], tuning: Tuning
) -> tuple[Learner, dict[str, jax.Array]]:
    """Update on this device's lanes. With no `devices` to pool over, it has them all."""
    lanes = len(learner.totals.length)
    if lanes * settings.rollout_steps >= 2**31:
        raise ValueError(
            f"a rollout of {lanes:,} lanes by {settings.rollout_steps:,} steps is too large for a "
            "device's memory; lower lanes or rollout_steps"
        )
    agent, run_key = learner.agent, jax.random.wrap_key_data(learner.key_words, impl=keys.FLAT)
    if devices:
        run_key = jax.random.fold_in(run_key, jax.lax.axis_index(devices))
    play_key, order_key = (jax.random.fold_in(run_key, 2 * learner.updates + i) for i in (0, 1))
    play, trajectory = rollout(
        play_key,
        _batch(env, lanes, tuning),
        agent.replace(greedy=False),
        settings.rollout_steps,
        start=learner.play,
        memory=agent.memory,
    )
    totals, history = add_up(learner.totals, trajectory, settings.gamma)

    samples, returns, statistics = {}, dict(learner.returns), dict(agent.statistics)
    for team in teams(agent):
        alive = team.part(trajectory.alive, 2)
        reward = team.part(trajectory.reward, 2).astype(jnp.float32)
        if settings.normalise_rewards:
            discounted = deaths.uncounted(alive, team.part(history.discounted, 2))
            returns[team.name] = returns[team.name].update(discounted, devices)
            reward = reward / normalisers.reward_scale(returns[team.name])
        memory = team.part(learner.play.memory, 1)
        own = _samples(agent, team, trajectory, reward, memory, settings)
        samples[team.name] = own.replace(advantage=_standardised(own.advantage, alive, devices))
        if settings.normalise_observations:
            seen = deaths.uncounted(alive, own.observation)
            statistics[team.name] = normalisers.with_observations(
                team.spec.observation, statistics[team.name], seen, devices
            )

    remaining = 1 - learner.updates.astype(jnp.float32) / settings.updates
    rate = settings.learning_rate * remaining.astype(jnp.result_type(settings.learning_rate))
    agent, optimiser, terms = optimise(
        order_key, agent, learner.optimiser, samples, settings, rate, devices
    )
    # The statistics move only now, so that the loss has seen what the policy saw as it acted.
    agent = agent.replace(statistics=statistics)
    learner = Learner(
        learner.key_words, learner.updates + 1, agent, optimiser, play, totals, returns
    )
    return learner, episode_metrics(agent.spec, history, trajectory.done, devices) | terms


def spec_of(task: Task) -> EnvSpec:
    """Return one lane's spec."""
    return task.env_spec if isinstance(task, HostBatch) else task.spec


def _batch(task: Task, lanes: int, tuning: Tuning) -> Any:
    if not isinstance(task, HostBatch):
        task = task if task.spec.global_state is None else _Decentralised(task)
        return Batch(task, lanes, schedule=tuning.schedule, unroll=tuning.unroll)
    if task.n != lanes:
        raise ValueError(f"the HostBatch has {task.n} lanes; pass Settings(lanes={task.n})")
    return task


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
    views = (deaths.for_networks(View.of(trajectory, prefix)) for prefix in ("", "next_"))
    now, after, action = team.part((*views, trajectory.action), 2)
    memories, features = view.recall(memory, now.observation, trajectory.done)
    distribution, value = view.decide(features, now.action_mask)
    _, next_features = view.remember(memories, view.perceive(after.observation))
    terminated, truncated = trajectory.terminated, trajectory.truncated
    if after.alive is not None:  # For an agent, its death is the end.
        terminated, truncated = terminated[..., None] | ~after.alive, truncated[..., None]
    advantage = advantages(
        reward=deaths.blanked(now.alive, reward),
        value=value,
        next_value=view.decide(next_features)[1],
        terminated=terminated,
        truncated=truncated,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
    )
    return Samples(
        observation=now.observation,
        mask=now.action_mask,
        action=action,
        done=trajectory.done,
        memory=None if memory is None else memory[None],
        log_prob=distribution.log_prob(action),
        advantage=advantage,
        target=advantage + value.astype(advantage.dtype),
        alive=now.alive,
    )


def _standardised(values: jax.Array, alive: Any, devices: tuple[str, ...]) -> jax.Array:
    centred = deaths.blanked(alive, values - deaths.mean(alive, values, devices))
    return centred / (jnp.sqrt(deaths.mean(alive, centred**2, devices)) + 1e-8)
