"""Tuning the rollouts of a run, as training will play them."""

import jax
from jax.sharding import Mesh

from jaxenv.batch.batch import Batch
from jaxenv.batch.timing import Workload, rollout_workload
from jaxenv.batch.tuning import SCHEDULES, Tuning, fastest
from jaxenv.core.env import Env
from jaxenv.learn.agent import Agent
from jaxenv.learn.runs import hosts
from jaxenv.learn.runs.folder import Folder
from jaxenv.learn.runs.plan import Plan
from jaxenv.learn.runs.training import stored_schedule


def tune_plan(
    plan: Plan, env: Env, folder: Folder | None = None, mesh: Mesh | None = None
) -> Tuning:
    """Return what is fastest for an untrained agent on one device's share of the lanes."""
    settings, stored = plan.settings, folder.load() if folder else None
    batch = Batch(env, settings.lanes // (mesh.size if mesh else 1))
    agent = jax.jit(lambda key: Agent.untrained(key, env.spec, settings))(jax.random.key(plan.seed))
    policy = agent.replace(greedy=False)

    # Episodes in a checkpoint go on with spare starts if they have them, and can never gain them.
    begun = stored_schedule(stored) if stored else None
    schedules = {None: SCHEDULES, "spare": (), "plain": ("plain", "compact")}[begun]

    def workload(candidate: Batch, steps: int) -> Workload:
        beginner = candidate.replace(schedule=begun or candidate.schedule)
        begin = rollout_workload(beginner, steps, policy).begin
        play = rollout_workload(candidate, steps, policy).play
        if plan.seeds == 1:
            return Workload(begin, play)
        return Workload(
            lambda key: jax.vmap(begin)(jax.random.split(key, plan.seeds)),
            lambda key, state: jax.vmap(play)(jax.random.split(key, plan.seeds), state),
        )

    return _leaders(Tuning.of(fastest(batch, settings.rollout_steps, workload, schedules)))


def _leaders(own: Tuning) -> Tuning:
    """Return the leader's choice, since every process must compile the same program."""
    schedules = None, *SCHEDULES
    index, unroll = hosts.leaders(schedules.index(own.schedule)), hosts.leaders(own.unroll or 0)
    return Tuning(schedules[index], unroll or None)
