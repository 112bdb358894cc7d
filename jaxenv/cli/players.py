"""The env and the policy that an id or a run folder stands for."""

import contextlib
import json
import warnings
from collections.abc import Iterator
from typing import Any

import jaxenv
from jaxenv.batch.policies import Policy
from jaxenv.core.files import local_path
from jaxenv.learn.ppo import Task
from jaxenv.learn.runs import task
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.run import RunWarning, load_run

_GYMNASIUM = "gymnasium:"


def player(source: str, params: dict[str, Any], seed: int | None) -> tuple[jaxenv.Env, Policy, Any]:
    """Return the env, the policy and its memory: trained for a run folder, random for an id."""
    folder = local_path(source)
    if (folder / PLAN_FILE).exists() or (folder.is_dir() and source not in jaxenv.registered()):
        env = _env_of(Plan.read(folder), params)
        agent = load_run(folder, env.spec).agent(seed)
        return env, agent, agent.memory
    env = jaxenv.make(source, **params)
    return env, jaxenv.random_policy(env), None


@contextlib.contextmanager
def opened(plan: Plan, params: dict[str, Any] | None = None) -> Iterator[Task]:
    """Yield a plan's env or, for one of Gymnasium's, simulators that are closed after."""
    params = params or {}
    if not plan.id.startswith(_GYMNASIUM):
        yield _env_of(plan, params)
        return
    from jaxenv.interop.gymnasium import from_gymnasium_id

    id, lanes = plan.id.removeprefix(_GYMNASIUM), plan.settings.lanes
    with from_gymnasium_id(id, lanes, **plan.params | params) as host:
        yield host


def _env_of(plan: Plan, params: dict[str, Any]) -> jaxenv.Env:
    """Return the env as the run had it, but for `params`, and say what has changed since."""
    env = jaxenv.make(plan.id, **plan.params | params)
    if not plan.env:
        return env
    today = task.recorded(jaxenv.make(plan.id, **plan.params) if params else env)
    # A factory may derive other parameters from those asked for.
    asked = task.changed(today, task.recorded(env))
    drifted = [path for path in task.changed(plan.env, today) if path not in asked]
    drifted = task.without(env, drifted, params)
    env = task.restored(env, plan.env, drifted)
    lost = task.changed(plan.env, task.recorded(env))

    def warn(paths: list[str], outcome: str) -> None:
        def shown(values: task.Values, path: str) -> str:
            return json.dumps(values[path])[:80] if path in values else "absent"

        if changes := [f"{p} was {shown(plan.env, p)} and is {shown(today, p)}" for p in paths]:
            message = f"{plan.id} has changed since the run began: {'; '.join(changes)}. {outcome}"
            warnings.warn(message, RunWarning, stacklevel=1)

    warn([path for path in drifted if path not in lost], "The run keeps what it had")
    warn(
        [path for path in drifted if path in lost], "That cannot be undone, so its task may differ"
    )
    return env
