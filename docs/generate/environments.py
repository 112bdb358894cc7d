"""Each family's tasks, from their docstrings, their specs and their recorded scores."""

import functools
import inspect
import itertools
from statistics import mean
from typing import Any

import numpy as np

import jaxenv
from benchmarks.learning import record, trials
from docs.generate.origins import ORIGINALS, PAPERS
from docs.generate.tables import format_table
from jaxenv.core.params import is_static
from jaxenv.core.struct import parameters
from jaxenv.specs.env_spec import summary

# The packages of `jaxenv.envs`, each with its title and its page.
FAMILIES = {
    "classic": ("Classic control", "classic-control.md"),
    "box2d": ("LunarLander", "lunar-lander.md"),
    "mujoco": ("MuJoCo tasks", "mujoco.md"),
    "dm_control": ("DeepMind Control Suite", "dm-control.md"),
    "toy_text": ("Toy text", "toy-text.md"),
    "bsuite": ("bsuite", "bsuite.md"),
    "minatar": ("MinAtar", "minatar.md"),
    "grid": ("MiniGrid and mazes", "minigrid.md"),
    "games": ("2048 and Snake", "games.md"),
    "craftax": ("Craftax", "craftax.md"),
    "boards": ("Board games", "board-games.md"),
    "cooperation": ("Cooperative tasks", "cooperation.md"),
    "multi_agent": ("SimpleSpread and Tag", "multi-agent.md"),
    "hybrid": ("Courier", "courier.md"),
}


def picture_name(env_id: str) -> str:
    return env_id.replace("/", "-") + ".gif"


@functools.cache
def make_built_in() -> dict[str, jaxenv.Env]:
    made = {env_id: jaxenv.make(env_id) for env_id in jaxenv.registered()}
    return {id: env for id, env in made.items() if type(env).__module__.startswith("jaxenv.envs.")}


def find_pictured() -> dict[str, jaxenv.Env]:
    """Return those that have a picture. In some families, a class's ids would all look alike."""
    firsts = {type(env): env_id for env_id, env in reversed(make_built_in().items())}
    return {
        env_id: env
        for env_id, env in make_built_in().items()
        if env_id == firsts[type(env)] or _family(env) not in ("box2d", "dm_control")
    }


def write_index() -> str:
    rows = []
    for family, (title, page) in FAMILIES.items():
        links = (
            f"[`{env_id}`]({page}#{task.__name__.lower()})"
            for task, envs in _group_tasks(family).items()
            for env_id in envs
        )
        rows.append((f"[{title}]({page})", ", ".join(links)))
    return format_table(("Family", "Ids"), rows)


def write_family(family: str) -> str:
    guide = "The [index](index.md#how-to-read-a-tasks-table) explains the rows of these tables."
    sections = (_write_task(*each) for each in _group_tasks(family).items())
    return "\n\n".join(["## The tasks", guide, *sections])


def _group_tasks(family: str) -> dict[type, dict[str, jaxenv.Env]]:
    tasks: dict[type, dict[str, jaxenv.Env]] = {}
    for env_id, env in make_built_in().items():
        if _family(env) == family:
            tasks.setdefault(type(env), {})[env_id] = env
    return tasks


def _family(env: jaxenv.Env) -> str:
    return type(env).__module__.split(".")[2]


def _write_task(task: type, envs: dict[str, jaxenv.Env]) -> str:
    columns = [_facts(env) | _expected(env_id) for env_id, env in envs.items()]
    names = dict.fromkeys(itertools.chain(*columns))
    rows = [(name, *(facts.get(name, "") for facts in columns)) for name in names]
    shown, family = (each for each in envs if each in find_pictured()), _family(envs[min(envs)])
    origins = (
        f"**{label}:** {known.get(task.__name__) or known.get(family, 'None')}."
        for label, known in [("Original", ORIGINALS), ("Paper", PAPERS)]
    )
    parts = [
        f"### {task.__name__}",
        " ".join(f"![{env_id}](../gallery/{picture_name(env_id)})" for env_id in shown),
        str(inspect.getdoc(task)),
        " ".join(origins),
        format_table(("Id", *(f"`{env_id}`" for env_id in envs)), rows),
    ]
    return "\n\n".join(parts)


def _facts(env: jaxenv.Env) -> dict[str, str]:
    """Return the specs and the parameters' defaults, by label."""
    facts: dict[str, object] = {}
    for path, leaf in summary(env.spec.replace(done=())).items():
        part, bracket, rest = path.partition("[")
        facts[part.capitalize().replace("_", " ") + (bracket and f" `[{rest}`")] = leaf
    del facts["Reward"]
    for name, field in parameters(type(env)).items():
        if name != "checked":
            facts[f"`{name}`" + " (static)" * is_static(field)] = _shown(getattr(env, name))
    return {label: f"`{fact}`" for label, fact in facts.items()}


def _expected(env_id: str) -> dict[str, str]:
    trial = trials.default_trial(env_id)
    if not (results := record.find_results(trial.name)):
        return {"Score to expect": "None is on record"}
    if "wins_first" in results[0]:
        wins = (mean(each[side] for each in results) for side in ("wins_first", "wins_second"))
        score = "{:.1%} moving first, {:.1%} moving second".format(*wins)
        random = f"{results[0]['random']:.0%}"
    else:
        score, random = record.format_means(results), record.format_score(results[0]["random"])
    given = "".join(f", `{name}={value}`" for name, value in trial.parameters.items())
    cost = f"{trial.settings.steps:,} steps, {record.slowest_minutes(results):.1f} min{given}"
    seeds = f"mean of {len(results)} seeds" if len(results) > 1 else "one seed"
    return {"Score to expect": f"{score} ({seeds}; {cost})", "Random play": random}


def _shown(value: Any) -> str:
    if isinstance(value, jaxenv.envs.MazeLevel):
        return "as pictured"
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    if isinstance(value, np.bool_):
        return str(value)
    return f"{value:.6g}" if isinstance(value, float | np.number) else repr(value)
