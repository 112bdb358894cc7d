"""The commands that make and judge runs: train and eval."""

import argparse
import contextlib
import dataclasses
import itertools
import re
import sys
import time
from pathlib import Path
from typing import Any

import jax

from jaxenv.batch.filming import save_gif
from jaxenv.batch.host import HostBatch
from jaxenv.batch.tuning import UNTUNED
from jaxenv.cli import devices, flags, hardware
from jaxenv.cli.flags import Command, Result
from jaxenv.cli.players import opened
from jaxenv.cli.progress import progress_bar
from jaxenv.cli.scores import score
from jaxenv.core.pytree import parameters
from jaxenv.learn.ppo import Task, check_mesh, spec_of
from jaxenv.learn.runs import hosts
from jaxenv.learn.runs.curve import draw_curve
from jaxenv.learn.runs.folder import Folder, claimed, refuse_changes
from jaxenv.learn.runs.metrics import steps_of
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.run import Run, load_run
from jaxenv.learn.runs.task import recorded
from jaxenv.learn.runs.training import train_plan
from jaxenv.learn.runs.tuning import tune_plan
from jaxenv.learn.settings import Settings, preset
from jaxenv.learn.teams import teams_of

# Far from the seeds that people train with, so that the episodes are fresh.
_EVALUATION_SEED = 2**31 - 1
_EPISODES = 256


def declare_train(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser)
    parser.add_argument("--seed", type=flags.seed, help="default: 0")
    parser.add_argument("--seeds", type=flags.count, help="train this many seeds in one program")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", type=flags.path, metavar="DIR", help="default: runs/ID-N")
    where.add_argument("--no-save", action="store_true", help="write nothing")
    parser.add_argument("--resume", action="store_true", help="go on with the run in --out")
    parser.add_argument("--checkpoint-seconds", type=float, default=30, help="default: %(default)s")
    flags.add_tune(parser)
    hardware.add_flags(parser)
    group = parser.add_argument_group("PPO settings", "The defaults are the task's preset.")
    meanings = dict(re.findall(r"^\s+(\w+): (.+)$", Settings.__doc__ or "", re.MULTILINE))
    for name, field in parameters(Settings).items():
        options: dict[str, Any] = {"type": flags.value, "metavar": "X"}
        if field.type is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif isinstance(field.default, tuple):
            options = {"type": flags.widths, "metavar": "N,N"}
        elif field.metadata.get("at_least") == 1:
            options = {"type": flags.count, "metavar": "N"}
        group.add_argument(f"--{name.replace('_', '-')}", help=meanings.get(name), **options)


def train(arguments: argparse.Namespace) -> Result:
    """Train PPO, and score it on 256 fresh episodes."""
    began = time.monotonic()
    with contextlib.ExitStack() as held:
        mesh = held.enter_context(hardware.joined(arguments))
        plan, is_resuming = _plan(arguments)
        task = held.enter_context(opened(plan))
        if not (is_resuming or isinstance(task, HostBatch)):
            plan = dataclasses.replace(plan, env=recorded(task))
        shared = plan.to_json(), arguments.devices, arguments.no_save, arguments.tune
        hosts.require_same(str(shared), "flags or envs")
        teams_of(spec_of(task), plan.settings.separate_teams)  # Refuses what PPO cannot learn.
        if isinstance(task, HostBatch) and plan.seeds > 1:
            raise ValueError(f"{plan.id} runs outside JAX, so it trains one seed at a time")
        if isinstance(task, HostBatch) and arguments.tune:
            raise ValueError(f"{plan.id} runs outside JAX, so --tune has nothing to choose")
        if mesh is not None:
            check_mesh(task, plan.settings, mesh)
        folder = None
        if not arguments.no_save:
            path, seconds = arguments.out or _new_folder(plan.id), arguments.checkpoint_seconds
            folder = held.enter_context(
                claimed(
                    path, plan, spec_of(task), resume=arguments.resume, checkpoint_seconds=seconds
                )
            )
        devices.announce(mesh)
        tuning = UNTUNED
        if arguments.tune and not isinstance(task, HostBatch):
            tuning = tune_plan(plan, task, folder, mesh)
            if hosts.is_leader():
                print(f"tuned: {tuning}", file=sys.stderr)
        with progress_bar(plan.id, plan.settings.updates * plan.settings.steps_per_update) as show:
            run = train_plan(plan, task, show, folder, mesh, tuning)
        if not hosts.is_leader():
            return {"process": jax.process_index()}, "process 0 has the result"
        result, text = score(task, run, _EPISODES, _EVALUATION_SEED)
        if arguments.tune:
            result |= tuning._asdict()
        if folder is not None:
            _illustrate(folder, task, run)
            result, text = result | {"out": str(folder.path)}, f"{text}\nsaved in {folder.path}"
    return result | {"seconds": time.monotonic() - began}, text


def declare_eval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=flags.path, metavar="DIR", help="a run folder")
    flags.add_params(parser)
    parser.add_argument(
        "--episodes", type=flags.count, default=_EPISODES, help="default: %(default)s"
    )
    parser.add_argument("--seed", type=flags.seed, default=_EVALUATION_SEED, help="seeds them")


def evaluate(arguments: argparse.Namespace) -> Result:
    """Score a run's newest sound checkpoint."""
    plan = Plan.read(arguments.folder)
    with opened(plan, dict(arguments.param)) as task:
        run = load_run(arguments.folder, spec_of(task))
        devices.announce()
        return score(task, run, arguments.episodes, arguments.seed)


def _plan(arguments: argparse.Namespace) -> tuple[Plan, bool]:
    """Return the preset's plan, changed by the flags given, or the folder's, and whether it is."""

    def given(names: Any) -> dict[str, Any]:
        return {name: vars(arguments)[name] for name in names if vars(arguments)[name] is not None}

    if arguments.resume and arguments.out is None:
        raise ValueError("--resume needs --out, to name the run folder")
    is_resuming = arguments.resume and (arguments.out / PLAN_FILE).exists()
    base = Plan.read(arguments.out) if is_resuming else Plan(arguments.id, {}, preset(arguments.id))
    plan = dataclasses.replace(
        base,
        x64=jax.config.read("jax_enable_x64"),
        **given(["id", "seed", "seeds"]),
        params=base.params | dict(arguments.param),
        settings=base.settings.replace(**given(parameters(Settings))),
    )
    if is_resuming:
        refuse_changes(arguments.out, base, plan)
    return plan, is_resuming


def _new_folder(id: str) -> Path:
    name = re.sub(r"[^\w.-]+", "-", id)
    candidates = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
    return next(folder for folder in candidates if not folder.exists())


def _illustrate(folder: Folder, task: Task, run: Run) -> None:
    returns, episodes = run.metrics["mean_return"], run.metrics["episodes"]
    steps = steps_of(run.plan, run.metrics)
    folder.write("curve.png", draw_curve(run.plan.id, steps, returns, episodes))
    if not isinstance(task, HostBatch):
        agent, key, path = (
            run.agent(),
            jax.random.key(_EVALUATION_SEED),
            folder.path / "episode.gif",
        )
        with contextlib.suppress(NotImplementedError):  # An env need not render.
            save_gif(key, task, path, agent, memory=agent.memory, overwrite=True)


COMMANDS: dict[str, Command] = {"train": (declare_train, train), "eval": (declare_eval, evaluate)}
