"""Write docs/environments.md from the environments' docstrings and specs.

Run it from the repository's root: python -m docs.make_reference
"""

import inspect
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import jaxenv
from benchmarks.learning import record, trials
from jaxenv.core.files import write_atomically
from jaxenv.core.params import is_static
from jaxenv.core.struct import parameters
from jaxenv.specs.env_spec import summary

PAGE = Path(__file__).with_name("environments.md")
# The packages of `jaxenv.envs`, in the page's order.
FAMILIES = {
    "classic": "Classic control",
    "box2d": "Box2D",
    "mujoco": "MuJoCo",
    "dm_control": "DeepMind Control Suite",
    "toy_text": "Toy text",
    "bsuite": "bsuite",
    "minatar": "MinAtar",
    "grid": "MiniGrid",
    "games": "Games",
    "craftax": "Survival",
    "boards": "Board games",
    "cooperation": "Cooperation",
    "multi_agent": "Several agents",
    "hybrid": "Hybrid actions",
}
# What each is tested against, step by step: by class, or else by family.
ORIGINALS = {
    **dict.fromkeys(("classic", "toy_text"), "`gymnasium`"),
    "mujoco": "`gymnasium[mujoco]`",
    "box2d": "`gymnasium[box2d]`",
    "dm_control": "`dm-control`",
    "bsuite": "`bsuite`",
    "minatar": "`minatar`",
    "grid": "`minigrid`",
    "craftax": "`craftax`",
    "boards": "`open-spiel`",
    "Foraging": "`lbforaging`",
    "Overcooked": "`overcooked-ai`",
    "Warehouse": "`rware`",
    "SimpleSpread": "`mpe2`",
}
INTRODUCTION = """\
<!-- Made by `python -m docs.make_reference`. Edit the classes' docstrings, not this file. -->

# Environments

`jaxenv.make(id, **parameters)` builds any of these, and so does its class in `jaxenv.envs`. An id
that an original also uses means exactly that task; each section states every deliberate difference.

A *static* parameter is part of the compiled program. Any other is a leaf, which can be vmapped over
or randomised with no new compilation. Every task takes `max_steps` (`None` for no limit) and
`checked`. The specs shown are those of the defaults, and a reward is a float32 for each agent.

[Bodies](bodies.md) explains the parameters that the MuJoCo tasks share, and how to run a robot
of your own. [The DeepMind Control Suite](dm-control.md) and [LunarLander](lunar-lander.md) have
guides too. [Craftax](craftax.md) explains both games' parameters and quirks.
[Board games](boards.md) and [Cooperation](cooperation.md) say how other JAX ports differ.

*Original* is the package that a task is tested against. *Score to expect* is an agent's mean return
over 256 episodes after PPO with its preset, as in `jaxenv train ID`. Each figure is one seed, and
no preset was chosen on those. With several agents it is their mean, and in Tag the predators'. For
a board game it is the share of games won against random play, moving first and then second. The
minutes are summed over cores. [Baselines](baselines.md) has the method.

`python -m docs.make_gallery` makes the pictures, with random, scripted or trained play."""


def picture_name(env_id: str) -> str:
    return env_id.replace("/", "-") + ".gif"


def built_in() -> list[tuple[str, jaxenv.Env]]:
    """Return the ids and their environments, in the page's order."""
    made = [(env_id, jaxenv.make(env_id)) for env_id in jaxenv.registered()]
    ours = [pair for pair in made if type(pair[1]).__module__.startswith("jaxenv.envs.")]
    return sorted(ours, key=lambda pair: list(FAMILIES).index(_family(pair[1])))


def pictured() -> list[tuple[str, jaxenv.Env]]:
    """Return those that have a picture. In some families, a class's ids would all look alike."""
    made = built_in()
    firsts = {type(env): env_id for env_id, env in reversed(made)}
    return [
        (env_id, env)
        for env_id, env in made
        if env_id == firsts[type(env)] or _family(env) not in ("box2d", "dm_control")
    ]


def page() -> str:
    index, sections, shown = [], [], dict(pictured())
    for family, members in itertools.groupby(built_in(), lambda pair: _family(pair[1])):
        sections.append(f"## {FAMILIES[family]}")
        links = []
        for task, variants in itertools.groupby(members, lambda pair: type(pair[1])):
            envs = dict(variants)
            links += [f"[`{env_id}`](#{task.__name__.lower()})" for env_id in envs]
            sections += _section(task, envs, [env_id for env_id in envs if env_id in shown])
        index.append((FAMILIES[family], ", ".join(links)))
    return "\n\n".join([INTRODUCTION, markdown_table(("Family", "Ids"), index), *sections]) + "\n"


def _family(env: jaxenv.Env) -> str:
    return type(env).__module__.split(".")[2]


def _section(task: type[jaxenv.Env], envs: dict[str, jaxenv.Env], shown: list[str]) -> list[str]:
    columns = [_facts(env) | _expected(env_id) for env_id, env in envs.items()]
    names = dict.fromkeys(itertools.chain(*columns))
    rows = [(name, *(facts.get(name, "") for facts in columns)) for name in names]
    return [
        f"### {task.__name__}",
        " ".join(f"![{env_id}](gallery/{picture_name(env_id)})" for env_id in shown),
        str(inspect.getdoc(task)),
        markdown_table(("Id", *(f"`{env_id}`" for env_id in envs)), rows),
    ]


def _facts(env: jaxenv.Env) -> dict[str, str]:
    """Return the specs, the parameters' defaults and the original, by label."""
    facts: dict[str, object] = {}
    for path, leaf in summary(env.spec.replace(done=())).items():
        part, bracket, rest = path.partition("[")
        facts[part.capitalize().replace("_", " ") + (bracket and f" `[{rest}`")] = leaf
    del facts["Reward"]
    for name, field in parameters(type(env)).items():
        if name != "checked":
            facts[f"`{name}`" + " (static)" * is_static(field)] = _shown(getattr(env, name))
    original = ORIGINALS.get(type(env).__name__) or ORIGINALS.get(_family(env), "None")
    return {label: f"`{fact}`" for label, fact in facts.items()} | {"Original": original}


def _expected(env_id: str) -> dict[str, str]:
    trial = trials.default_trial(env_id)
    if not (results := record.find_results(trial.name)):
        return {"Score to expect": "None is on record"}
    if "wins_first" in results[0]:
        score = " / ".join("{wins_first:.1%}, {wins_second:.1%}".format(**each) for each in results)
        random = f"{results[0]['random']:.0%}"
    else:
        score, random = record.format_returns(results), record.format_score(results[0]["random"])
    given = "".join(f", `{name}={value}`" for name, value in trial.parameters.items())
    cost = f"{trial.settings.steps:,} steps, {record.slowest_minutes(results):.1f} min{given}"
    return {"Score to expect": f"{score} ({cost}). Random play: {random}"}


def _shown(value: Any) -> str:
    if isinstance(value, jaxenv.envs.MazeLevel):
        return "as pictured"
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    if isinstance(value, np.bool_):
        return str(value)
    return f"{value:.6g}" if isinstance(value, float | np.number) else repr(value)


def markdown_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    write_atomically(PAGE, page().encode(), overwrite=True)
    print(f"wrote {PAGE}")
