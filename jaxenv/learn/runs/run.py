"""`Run`: what training has produced, and how it is read from a folder."""

import dataclasses
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.core.files import PathLike, local_path
from jaxenv.learn.agent import Agent
from jaxenv.learn.runs import checkpoints
from jaxenv.learn.runs.checkpoints import Checkpoint
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.storage import Arrays
from jaxenv.specs import EnvSpec, SpecError
from jaxenv.specs.comparison import differing

SPEC_FILE = "spec.json"


class RunWarning(UserWarning):
    """A run goes on, but its folder or its task is not as it should be."""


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
    """Return the agent in a run folder's newest sound checkpoint, and warn of a damaged one.

    Args:
        folder: A folder that `jaxenv train` wrote.
        spec: The spec of the env that the agent is to play, which is checked against the run's.
        seed: Which of the run's seeds; by default the first.
    """
    return load_run(local_path(folder), spec).agent(seed)


def load_run(folder: Path, spec: EnvSpec | None = None) -> Run:
    plan = Plan.read(folder)
    checkpoint, trained = open_checkpoint(folder, plan, spec)
    like = jax.eval_shape(
        jax.vmap(lambda seed: Agent.untrained(jax.random.key(seed), trained, plan.settings)),
        jax.ShapeDtypeStruct((plan.seeds,), jnp.uint32),
    )
    groups = checkpoint.groups
    return Run(plan, checkpoints.filled(like, groups["agent"]), groups["metrics"])


def open_checkpoint(folder: Path, plan: Plan, spec: EnvSpec | None) -> tuple[Checkpoint, EnvSpec]:
    """Return the newest sound checkpoint and its agent's spec, having checked the folder by it."""
    checkpoint = checkpoints.newest_sound(folder, needs_checksums=plan.version > 1)
    if checkpoint is None:
        raise FileNotFoundError(f"{folder} has no checkpoint yet")
    used, stored = checkpoints.path_of(folder, checkpoint.updates), _stored_spec(folder)
    copy = checkpoint.files.get(SPEC_FILE)
    if copy and specs.to_json(specs.from_json(copy)) != specs.to_json(stored):
        raise SpecError(f"{folder / SPEC_FILE} has changed; copy {used / SPEC_FILE} over it")
    spec = _playable(folder, stored, spec)

    doubts = [f"{damage}; using {used} instead" for damage in checkpoint.damaged.values()]
    # An edit may be deliberate, as when the env's module has moved.
    if PLAN_FILE in checkpoint.files and (
        edits := Plan.from_json(checkpoint.files[PLAN_FILE]).differences(plan)
    ):
        doubts.append(f"{folder / PLAN_FILE} differs from {used / PLAN_FILE}: {'; '.join(edits)}")
    for doubt in doubts:
        warnings.warn(doubt, RunWarning, stacklevel=4)  # The caller of `load_policy`.
    return checkpoint, spec


def _stored_spec(folder: Path) -> EnvSpec:
    path = folder / SPEC_FILE
    try:
        stored = specs.from_json(path.read_bytes())
    except SpecError as error:
        raise SpecError(f"cannot read {path}: {error}") from None
    if not isinstance(stored, EnvSpec):
        raise SpecError(f"cannot read {path}: it holds no EnvSpec")
    return stored


def _playable(folder: Path, stored: EnvSpec, given: EnvSpec | None) -> EnvSpec:
    """Return the run's spec or, if an agent can tell no difference, the `given` one."""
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
