"""The env and the policy that an id or a run folder stands for."""

import argparse
from pathlib import Path
from typing import Any

import jaxenv
from jaxenv.batch.policies import Policy
from jaxenv.core.files import local_path
from jaxenv.learn import load_policy
from jaxenv.learn.runs.plan import PLAN_FILE, Plan, settings_and_params
from jaxenv.learn.runs.reading import chosen_variant
from jaxenv.learn.runs.tasks import env_of


def player(arguments: argparse.Namespace) -> tuple[jaxenv.Env, Policy, Any]:
    """Return the env, the policy and its memory: trained for a run folder, random for an id."""
    source, params, values = arguments.id, dict(arguments.param), dict(arguments.swept)
    folder = local_path(source)
    if (folder / PLAN_FILE).exists() or (folder.is_dir() and source not in jaxenv.registered()):
        plan = Plan.read(folder)
        variant = plan.variants[chosen_variant(plan, values)]
        env = env_of(plan, settings_and_params(variant, plan.settings)[1] | params)
        agent = trained(folder, env, arguments)
        return env, agent, agent.memory
    env = jaxenv.make(source, **params)
    return env, jaxenv.random_policy(env), None


def trained(path: Path, env: jaxenv.Env, arguments: argparse.Namespace) -> Any:
    choice = {"seed": arguments.run_seed, "values": dict(arguments.swept)}
    return load_policy(path, env.spec, **choice, algorithm=arguments.algorithm)
