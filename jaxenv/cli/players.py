"""The env and the policy that an id or a run folder stands for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxenv
from jaxenv.batch.policies import Policy
from jaxenv.learn.ppo import Task
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.run import load_run

_GYMNASIUM = "gymnasium:"


def player(source: str, params: dict[str, Any], seed: int | None) -> tuple[jaxenv.Env, Policy, Any]:
    """Return the env, the policy and its memory: trained for a run folder, random for an id."""
    folder = Path(source).expanduser()
    if (folder / PLAN_FILE).exists() or (folder.is_dir() and source not in jaxenv.registered()):
        plan = Plan.read(folder)
        env = jaxenv.make(plan.id, **plan.params | params)
        agent = load_run(folder, env.spec).agent(seed)
        return env, agent, agent.memory
    env = jaxenv.make(source, **params)
    return env, jaxenv.random_policy(env), None


@contextlib.contextmanager
def opened(id: str, params: dict[str, Any], lanes: int) -> Iterator[Task]:
    """Yield an id's env or, for one of Gymnasium's, `lanes` simulators that are closed after."""
    if not id.startswith(_GYMNASIUM):
        yield jaxenv.make(id, **params)
        return
    from jaxenv.interop.gymnasium import from_gymnasium_id

    with from_gymnasium_id(id.removeprefix(_GYMNASIUM), lanes, **params) as host:
        yield host
