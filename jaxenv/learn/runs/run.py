"""`Run`: what training has produced, and how it is read from a folder."""

import dataclasses
from pathlib import Path

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core.files import PathLike
from jaxenv.learn.agent import Agent
from jaxenv.learn.runs import checkpoints
from jaxenv.learn.runs.checkpoints import Arrays
from jaxenv.learn.runs.plan import Plan
from jaxenv.specs import EnvSpec, SpecError
from jaxenv.specs.comparison import differing

SPEC_FILE = "spec.json"


@dataclasses.dataclass(frozen=True)
class Run:
    """A plan, its agents with a leading axis of seeds, and metrics of shape `(updates, seeds)`."""

    plan: Plan
    agents: Agent
    metrics: Arrays

    @property
    def steps(self) -> int:
        return len(self.metrics["episodes"]) * self.plan.settings.steps_per_update

    def agent(self, seed: int | None = None) -> Agent:
        seeds = self.plan.each_seed
        if seed is not None and seed not in seeds:
            raise ValueError(f"this run's seeds are {seeds[0]} to {seeds[-1]}, not {seed}")
        index = 0 if seed is None else seeds.index(seed)
        return jax.tree.map(lambda each: jnp.asarray(each[index]), self.agents)


def load_policy(folder: PathLike, spec: EnvSpec | None = None, *, seed: int | None = None) -> Agent:
    """Return the agent in a run folder's newest checkpoint.

    Args:
        folder: A folder that `jaxenv train` wrote.
        spec: The spec of the env that the agent is to play, which is checked against the run's.
        seed: Which of the run's seeds; by default the first.
    """
    return load_run(Path(folder).expanduser(), spec).agent(seed)


def load_run(folder: Path, spec: EnvSpec | None = None) -> Run:
    plan, updates = Plan.read(folder), checkpoints.newest(folder)
    if not updates:
        raise FileNotFoundError(f"{folder} has no checkpoint yet")
    spec = trained_spec(folder, spec)
    like = jax.eval_shape(
        jax.vmap(lambda seed: Agent.untrained(jax.random.key(seed), spec, plan.settings)),
        jax.ShapeDtypeStruct((plan.seeds,), jnp.uint32),
    )
    groups = checkpoints.load(folder, updates)
    return Run(plan, checkpoints.filled(like, groups["agent"]), groups["metrics"])


def trained_spec(folder: Path, given: EnvSpec | None) -> EnvSpec:
    """Return the run's spec or, if an agent can tell no difference, the `given` one."""
    path = folder / SPEC_FILE
    try:
        stored = specs.from_json(path.read_bytes())
    except SpecError as error:
        raise SpecError(f"cannot read {path}: {error}") from None
    if not isinstance(stored, EnvSpec):
        raise SpecError(f"cannot read {path}: it holds no EnvSpec")
    if given is None:
        return stored
    if not isinstance(given, EnvSpec):
        raise TypeError(f"expected an EnvSpec, such as env.spec, got a {type(given).__name__}")
    changed = [
        f"{at}: expected {expected}, got {found}"
        for part in ("observation", "action")
        for at, expected, found in differing(getattr(stored, part), getattr(given, part), part)
    ]
    if (stored.agents, stored.teams) != (given.agents, given.teams):
        agents = (dict(spec.teams) or spec.agents for spec in (stored, given))
        changed.append("agents: expected {}, got {}".format(*agents))
    if changed:
        raise SpecError(f"{folder} was trained on other specs; {'; '.join(changed)}")
    return given
