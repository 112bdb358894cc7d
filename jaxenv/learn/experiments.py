"""`run`, `sweep` and `load_policy`: all that `jaxenv train` does, from Python."""

import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
from jax.sharding import Mesh

from jaxenv.core.files import PathLike, local_path
from jaxenv.core.names import unknown
from jaxenv.learn.algorithms import DEFAULT, find, preset
from jaxenv.learn.contract.algorithm import Algorithm
from jaxenv.learn.contract.loop import Task
from jaxenv.learn.contract.recipes import Recipe
from jaxenv.learn.runs import hosts, reading, tasks
from jaxenv.learn.runs.conducting import Manner, conduct
from jaxenv.learn.runs.folder import refuse_changes, refuse_if_taken_for_parts
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.run import Report, Run, picker, place_of
from jaxenv.learn.runs.setups import Part, parts_of
from jaxenv.specs import EnvSpec


def run(
    env: str | Task,
    algorithm: Any = None,
    *,
    params: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    checkpoint_seconds: float = 30,
    evaluate_every: int | None = None,
    callback: Callable[[Report], Any] | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    mesh: Mesh | None = None,
    tune: bool = False,
    progress: bool = True,
) -> Run:
    """Train with checkpoints, and score the result on 256 fresh episodes, as `jaxenv train` does.

    Args:
        env: An id, an `Env` or a `HostBatch`.
        algorithm: An `Algorithm`, which is taken as it is. Or its class, "ppo", "pqn", "sac" or
            "package.module:Class", which gets the task's preset. By default PPO.
        params: Changes to the env's parameters.
        settings: Changes to the algorithm's fields.
        seed: The first seed; by default 0.
        seeds: How many seeds to train, in one program; by default 1.
        out: A run folder. Without one, nothing is written.
        resume: Whether to go on with the run in `out`, if it has one. What is not given then comes
            from the folder. More `steps` extend the run, and any other change is refused.
        checkpoint_seconds: The time between checkpoints.
        evaluate_every: The steps between evaluations, which add `eval_return` to the metrics.
        callback: Called with a `Report` for each row of metrics. If it returns `True`, the run is
            saved and stops.
        tensorboard: Whether to write logs for TensorBoard in `out`.
        wandb: The Weights & Biases project to log to.
        mesh: Devices that share out the lanes.
        tune: Whether first to time the ways to play a rollout, and use the fastest.
        progress: Whether to show progress on standard error.
    """
    options = dict(locals())
    if resume and out is not None and (stored := _stored(local_path(out))) and stored.sweep:
        raise ValueError(f"{out} holds a sweep; resume it with learn.sweep")
    return sweep(options.pop("env"), options.pop("algorithm"), {}, **options)[0]


def sweep(
    env: str | Task, algorithm: Any, values: Mapping[str, Iterable[Any]], **options: Any
) -> list[Run]:
    """Train every combination of `values`, and return a `Run` for each.

    Args:
        env: As for `run`.
        algorithm: As for `run`.
        values: Lists by the names of the algorithm's fields or the env's parameters. All the
            combinations of leaves, and all their seeds, are one program. Each combination of static
            values is a program of its own, with a folder inside `out`.
        **options: Those of `run`. A callback stops a program once it says so for all in it.
    """
    for name in options.keys() - (known := [*inspect.signature(run).parameters][2:]) - {"on_start"}:
        raise TypeError(unknown("option", name, known))
    request = {name: options.pop(name, None) for name in ("params", "settings", "seed", "seeds")}
    out = local_path(given) if (given := options.pop("out", None)) is not None else None
    how = Manner(**options)
    if how.resume and out is None:
        raise ValueError("--resume needs --out, to name the run folder")
    asked = _Request(env, algorithm, **request)
    with hosts.together(str):
        base = asked.planned(Part(out), how.resume, to_look=True)[1] if values else None
        parts = parts_of(dict(values), env, asked.given_params, base, asked.given_settings, out)
        # Every plan is made before any is carried out, so that a bad value costs no training.
        planned = [asked.planned(part, how.resume) for part in parts]
        if out is not None and parts[0].swept and hosts.is_leader():
            refuse_if_taken_for_parts(out, how.resume)
        own = None if isinstance(env, str) else env
        return [
            each
            for part, (plan, made) in zip(parts, planned, strict=True)
            for each in conduct(plan, own and asked.task(part), made, part.out, how)
        ]


def load_policy(
    folder: PathLike,
    spec: EnvSpec | None = None,
    *,
    seed: int | None = None,
    values: Mapping[str, Any] | None = None,
    algorithm: Any = None,
) -> Any:
    """Return the agent in a run's newest sound checkpoint, or in a file from `agent.save`.

    Args:
        folder: A run folder, or such a file.
        spec: The spec of the env that the agent is to play, to check against the stored one.
        seed: Which of the run's seeds; by default the first.
        values: Which combination of a sweep.
        algorithm: The one that trained it, if that had a network that was passed as an object, or
            a class that cannot be imported.
    """
    path, given = local_path(folder), None if algorithm is None else find(algorithm)
    if path.is_file():
        if seed is not None or values:
            raise ValueError(f"{path} holds one agent, so there is no seed or value to choose")
        return reading.saved_agent(path, spec, given)
    plan = Plan.read(path)
    variant, place = (
        reading.chosen_variant(plan, dict(values or {})),
        place_of(seed, plan.each_seed),
    )
    agents, _ = reading.stored_agents(path, plan, spec, given)
    return picker(agents, plan.places(variant))(place)


@dataclasses.dataclass(frozen=True)
class _Request:
    env: Any
    algorithm: Any
    params: Any
    settings: Any
    seed: Any
    seeds: Any

    @property
    def given_params(self) -> dict[str, Any]:
        return dict(self.params or {})

    @property
    def given_settings(self) -> dict[str, Any]:
        return dict(self.settings or {})

    def task(self, part: Part) -> Task:
        return tasks.varied(self.env, self._changes(part)[1])

    def planned(self, part: Part, resume: bool, to_look: bool = False) -> tuple[Plan, Algorithm]:
        """Return the preset's plan or the folder's, changed as asked, and its algorithm."""
        settings, params = self._changes(part)
        stored = _stored(part.out) if resume else None
        if isinstance(self.env, str):
            id, env, params = self.env, None, (stored.params if stored else {}) | params
        else:
            id, params = tasks.identified(env := self.task(part))
            if stored and stored.env:  # The record decides, however the env was spelt.
                id, params = stored.id, stored.params
        algorithm, source = self._algorithm(id, stored, {} if to_look else settings)
        recipe = Recipe.of(algorithm, source)
        plan = stored or Plan(id, {}, recipe.source, recipe.settings)
        numbers = {name: vars(self)[name] for name in ("seed", "seeds")}
        asked: dict[str, Any] = {
            name: operator.index(each) for name, each in numbers.items() if each is not None
        }
        if part.sweep or part.swept:
            asked |= {"sweep": part.sweep, "swept": part.swept}
        plan = dataclasses.replace(
            plan,
            id=id,
            params=tasks.storable(params),
            algorithm=recipe.source,
            settings=recipe.settings,
            x64=jax.config.read("jax_enable_x64"),
            **asked,
        )
        if env is not None or not stored:
            plan = dataclasses.replace(plan, env=tasks.record_of(plan, env, stored))
        if stored and part.out and not to_look:
            refuse_changes(part.out, stored, plan)
        return plan, algorithm

    def _changes(self, part: Part) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.given_settings | part.settings, self.given_params | part.params

    def _algorithm(
        self, id: str, stored: Plan | None, changes: dict[str, Any]
    ) -> tuple[Algorithm, str | None]:
        """Return the algorithm, and where to find it again if that is not where its class is."""
        given = self.algorithm
        source = given.strip() if isinstance(given, str) and ":" in given else None
        if stored is None or isinstance(given, Algorithm):
            return preset(id, DEFAULT if given is None else given, **changes), source
        if given is None:
            return stored.recipe.made(Algorithm, changes=changes), stored.algorithm
        if Recipe.of(fresh := preset(id, given), source).name != stored.recipe.name:
            return fresh, source  # Which is refused, by name.
        return stored.recipe.made(Algorithm, find(given), changes=changes), source


def _stored(out: Path | None) -> Plan | None:
    return Plan.read(out) if out is not None and (out / PLAN_FILE).exists() else None
