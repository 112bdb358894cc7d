"""Write docs/environments.md from the environments' docstrings and specs.

Run it from the repository's root: python -m docs.make_reference
"""

import inspect
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxenv
from jaxenv.core.fields import is_static
from jaxenv.core.files import write_atomically
from jaxenv.core.pytree import parameters

PAGE = Path(__file__).with_name("environments.md")
# The packages of `jaxenv.envs`, in the page's order.
FAMILIES = {
    "classic": "Classic control",
    "planar": "Planar bodies",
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
INTRODUCTION = """\
<!-- Made by `python -m docs.make_reference`. Edit the classes' docstrings, not this file. -->

# Environments

`jaxenv.make(id, **parameters)` builds any of these, and so does its class in `jaxenv.envs`. An id
that an original also uses means exactly that task; each section states every deliberate difference.

A *static* parameter is part of the compiled program. Any other is a leaf, which can be vmapped over
or randomised with no new compilation. Every task takes `max_steps` (`None` for no limit) and
`checked`. The specs shown are those of the defaults, and a reward is a float32 for each agent.

[Bodies](bodies.md) explains the parameters that the planar bodies share, and has the MuJoCo tasks
that need an extra. [Craftax](craftax.md) explains that game's parameters and quirks.
[Board games](boards.md) and [Cooperation](cooperation.md) say how other JAX ports differ.

`python -m docs.make_gallery` makes the pictures, with random, scripted or trained play."""


def picture_name(env_id: str) -> str:
    return env_id.replace("/", "-") + ".gif"


def built_in() -> list[tuple[str, jaxenv.Env]]:
    """Return the ids and their environments, in the page's order."""
    made = [(env_id, jaxenv.make(env_id)) for env_id in jaxenv.registered()]
    ours = [pair for pair in made if type(pair[1]).__module__.startswith("jaxenv.envs.")]
    return sorted(ours, key=lambda pair: list(FAMILIES).index(_family(pair[1])))


def page() -> str:
    index, sections = [], []
    for family, members in itertools.groupby(built_in(), lambda pair: _family(pair[1])):
        sections.append(f"## {FAMILIES[family]}")
        links = []
        for task, variants in itertools.groupby(members, lambda pair: type(pair[1])):
            envs = dict(variants)
            links += [f"[`{env_id}`](#{task.__name__.lower()})" for env_id in envs]
            sections += _section(task, envs)
        index.append((FAMILIES[family], ", ".join(links)))
    return "\n\n".join([INTRODUCTION, _table(("Family", "Ids"), index), *sections]) + "\n"


def _family(env: jaxenv.Env) -> str:
    return type(env).__module__.split(".")[2]


def _section(task: type[jaxenv.Env], envs: dict[str, jaxenv.Env]) -> list[str]:
    columns = [_facts(env) for env in envs.values()]
    rows = [(name, *(f"`{facts[name]}`" for facts in columns)) for name in columns[0]]
    return [
        f"### {task.__name__}",
        " ".join(f"![{env_id}](gallery/{picture_name(env_id)})" for env_id in envs),
        str(inspect.getdoc(task)),
        _table(("Id", *(f"`{env_id}`" for env_id in envs)), rows),
    ]


def _facts(env: jaxenv.Env) -> dict[str, object]:
    """Return the observation's and action's specs, and the parameters' defaults, by label."""
    facts: dict[str, object] = {}
    for part, spec in ("Observation", env.spec.observation), ("Action", env.spec.action):
        for path, leaf in jax.tree.leaves_with_path(spec):
            facts[f"{part} `{jax.tree_util.keystr(path)}`" if path else part] = leaf
    for name, field in parameters(type(env)).items():
        if name != "checked":
            facts[f"`{name}`" + " (static)" * is_static(field)] = _shown(getattr(env, name))
    return facts


def _shown(value: Any) -> str:
    if isinstance(value, jaxenv.envs.MazeLevel):
        return "as pictured"
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    return f"{value:.6g}" if isinstance(value, float | np.number) else repr(value)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    write_atomically(PAGE, page().encode(), overwrite=True)
    print(f"wrote {PAGE}")
