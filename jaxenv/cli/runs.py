"""The commands that make and score runs: train and eval."""

import argparse
import contextlib
import functools
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxenv import learn
from jaxenv.cli import cache, devices, flags, hardware, settings
from jaxenv.cli.flags import Command, Result
from jaxenv.core.files import claim_number
from jaxenv.learn.algorithms import BUILT_IN, DEFAULT, PRESETS
from jaxenv.learn.experiments import checkpoints, distributed, evaluation
from jaxenv.learn.experiments.config import RunConfig
from jaxenv.learn.experiments.results import score_checkpoint

_RUNS = Path("runs")
_OPTIONS_OF_RUN = (
    *("preset", "seed", "seeds", "start", "resume", "checkpoint_seconds"),
    *("evaluate_every", "log_info", "tensorboard", "wandb", "tune"),
)


def declare_train(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser)
    parser.add_argument(
        "--algorithm",
        metavar="NAME",
        help=f"{', '.join(BUILT_IN)} or package.module:Class; default: {DEFAULT}",
    )
    parser.add_argument(
        "--preset",
        type=str.lower,
        choices=PRESETS,
        default=PRESETS[0],
        help="fast picks the algorithm and the settings that reach a strong score soonest",
    )
    parser.add_argument("--seed", type=flags.seed, help="default: 0")
    parser.add_argument("--seeds", type=flags.count, help="train this many seeds in one program")
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="train each value of a setting or of an env's parameter; may be repeated",
    )
    parser.add_argument(
        "--start", type=flags.path, metavar="DIR", help="begin with what another run has learnt"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", type=flags.path, metavar="DIR", help="default: runs/ID-N")
    where.add_argument("--no-save", action="store_true", help="write nothing")
    parser.add_argument(
        "--resume", action="store_true", help="go on with the run in --out; more --steps extend it"
    )
    parser.add_argument("--checkpoint-seconds", type=float, default=30, help="default: %(default)s")
    flags.add_tune(parser)
    group = parser.add_argument_group("watching")
    group.add_argument(
        "--evaluate-every", type=flags.count, metavar="STEPS", help="add eval_return to the metrics"
    )
    group.add_argument(
        "--eval-env",
        action="append",
        default=[],
        metavar="ID",
        help="also evaluate on this env, as eval_return/ID; may be repeated",
    )
    group.add_argument(
        "--log-info",
        action="append",
        default=[],
        metavar="NAME",
        help="add the means of this entry of info to the metrics; may be repeated",
    )
    group.add_argument("--tensorboard", action="store_true", help="write its logs in the folder")
    group.add_argument("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    hardware.add_flags(parser)


def train(arguments: argparse.Namespace) -> Result:
    """Train an algorithm, and score it on 256 fresh episodes."""
    began, out = time.monotonic(), arguments.out
    cache.use_compilation_cache(writes=not arguments.no_save)
    with hardware.joined(arguments) as mesh, contextlib.ExitStack() as held:
        if out is None and not (arguments.no_save or arguments.resume):
            out = held.enter_context(_new_folder(arguments.id))
        runs = learn.sweep(
            arguments.id,
            arguments.algorithm,
            settings.swept(arguments),
            params=dict(arguments.param),
            settings=settings.given(arguments),
            out=out,
            eval_envs={id: id for id in arguments.eval_env},
            mesh=mesh,
            on_start=functools.cache(lambda: devices.announce(mesh)),
            **{name: vars(arguments)[name] for name in _OPTIONS_OF_RUN},
        )
    if not distributed.is_main_process():
        return {"process": jax.process_index()}, "process 0 has the result"
    result, text = _together([run.score for run in runs])
    if out is not None:
        result, text = result | {"out": str(out)}, f"{text}\nsaved in {out}"
    return result | {"seconds": time.monotonic() - began}, text


def declare_eval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=flags.path, metavar="DIR", help="a run folder")
    flags.add_params(parser)
    parser.add_argument(
        "--episodes", type=flags.count, default=evaluation.EPISODES, help="default: %(default)s"
    )
    parser.add_argument(
        "--seed", type=flags.seed, default=evaluation.EVALUATION_SEED, help="seeds them"
    )
    flags.add_trained_by(parser)


def evaluate(arguments: argparse.Namespace) -> Result:
    """Score a run's newest valid checkpoint."""
    folder, how = arguments.folder, {"episodes": arguments.episodes, "seed": arguments.seed}
    cache.use_compilation_cache()
    checkpoint = checkpoints.latest_valid(folder, RunConfig.read(folder))
    params, algorithm = arguments.param, arguments.algorithm
    scores = score_checkpoint(folder, checkpoint, params, algorithm, devices.announce, **how)
    return _together(list(scores))


def _together(results: list[dict[str, Any]]) -> Result:
    """Return one score, or the best of a sweep with all of them beside it."""
    text = "\n".join(map(evaluation.format_score, results))
    if "values" not in results[0]:
        return results[0], text
    best = max(results, key=lambda each: ("diverged" not in each, each["mean_return"]))
    return best | {"sweep": results}, text


@contextlib.contextmanager
def _new_folder(id: str) -> Iterator[Path]:
    """Make the folder at once, so that no other command picks it. It goes if it stays empty."""
    name = re.sub(r"[^\w.-]+", "-", id)

    def path(number: int) -> Path:
        return _RUNS / f"{name}-{number}"

    with contextlib.ExitStack() as held:
        number = 0
        if distributed.is_main_process():
            if not _RUNS.is_dir():
                _RUNS.mkdir(exist_ok=True)
                held.callback(_remove_if_empty, _RUNS)
            number = claim_number(lambda each: path(each).mkdir(parents=True))
            held.callback(_remove_if_empty, path(number))
        yield path(distributed.broadcast(number))


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


COMMANDS: dict[str, Command] = {"train": (declare_train, train), "eval": (declare_eval, evaluate)}
