"""`run` and `sweep`: all that `jaxenv train` does, from Python."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from jax.sharding import Mesh

from jaxenv.core.errors import describe_unknown
from jaxenv.core.files import PathLike, local_path
from jaxenv.learn.experiments import distributed
from jaxenv.learn.experiments.config import read_stored_config, resolve
from jaxenv.learn.experiments.results import Report, Run
from jaxenv.learn.experiments.run_dir import refuse_if_taken_for_sweep
from jaxenv.learn.experiments.runner import Options, run_job
from jaxenv.learn.experiments.warm_start import describe_start
from jaxenv.learn.training import Task


def run(
    env: str | Task,
    algorithm: Any = None,
    *,
    preset: str = "default",
    params: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    start: Run | PathLike | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    checkpoint_seconds: float = 30,
    evaluate_every: int | None = None,
    eval_envs: Mapping[str, Any] | None = None,
    log_info: Sequence[str] = (),
    callback: Callable[[Report], Any] | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    mesh: Mesh | None = None,
    tune: bool = False,
    progress: bool = True,
) -> Run:
    """Train with checkpoints, and score the result on 256 fresh episodes, as `jaxenv train` does.

    Args:
        env: An id, an `Env` or a `HostBatch`. Or a `Dataset`, to learn offline, in which case the
            score is that of the first of `eval_envs`.
        algorithm: An `Algorithm`, which is taken as it is. Or its class, "ppo", "pqn", "sac" or
            "package.module:Class", which gets the task's preset. By default PPO.
        preset: "fast" takes the algorithm and the settings of `fast_preset`.
        params: Changes to the env's parameters.
        settings: Changes to the algorithm's fields.
        seed: The first seed; by default 0.
        seeds: How many seeds to train, in one program; by default 1.
        start: A `Run` or its folder, whose weights and statistics to begin with. Optimisers,
            schedules and replay buffers begin afresh.
        out: A run folder. Without one, nothing is written.
        resume: Whether to go on with the run in `out`, if it has one. What is not given then comes
            from the folder. More `steps` extend the run, and any other change is refused.
        checkpoint_seconds: The time between checkpoints.
        evaluate_every: The steps between evaluations, which add `eval_return`, and
            `eval_measure/NAME` for each of the env's measures, to the metrics.
        eval_envs: Other envs or ids with the same spec, by name. Each adds `eval_return/NAME` at
            every evaluation, and at the end.
        log_info: Entries of the env's `info`. Each adds `info/NAME`, its mean over all steps, and
            `final_info/NAME`, its mean over the last steps of episodes.
        callback: Called with a `Report` for each row of metrics. If it returns `True`, the run is
            saved and stops.
        tensorboard: Whether to write logs for TensorBoard in `out`.
        wandb: The Weights & Biases project to log to.
        mesh: Devices that share out the lanes.
        tune: Whether first to time the ways to play a rollout, and use the fastest.
        progress: Whether to show progress on standard error.

    Raises:
        FileExistsError: `out` is not empty, and `resume` is not set.
        ValueError: `resume` is given other settings than the folder's, or code that has changed.
        FloatingPointError: Every seed's training turned NaN. The last good checkpoint is kept.
        SystemExit: SIGTERM or SIGHUP came during training, and the run has been saved in `out`.

    Examples:
        >>> run = learn.run("CartPole-v1", out="runs/pole")
        >>> run.score["mean_return"] > 475
        True
        >>> agent = learn.load_policy("runs/pole")  # Or run.agent()
    """
    options = dict(locals())
    stored = read_stored_config(local_path(out)) if resume and out is not None else None
    if stored and stored.sweep:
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

    Examples:
        >>> rates = {"learning_rate": [1e-4, 1e-2]}
        >>> slow, fast = learn.sweep("CartPole-v1", "ppo", rates, settings={"steps": 20_000})
        >>> fast.score["mean_return"] > slow.score["mean_return"]
        True
    """
    for name in options.keys() - (known := [*inspect.signature(run).parameters][2:]) - {"on_start"}:
        raise TypeError(describe_unknown("option", name, known))
    asked = {name: options.pop(name, None) for name in ("params", "settings", "seed", "seeds")}
    asked["preset"] = options.pop("preset", "default")
    out = None if (out := options.pop("out", None)) is None else local_path(out)
    how = Options(**options)
    if how.resume and out is None:
        raise ValueError("--resume needs --out, to name the run folder")
    with distributed.together(str):
        # Every job is resolved before any is run, so that a bad value costs no training.
        start = None if how.start is None else describe_start(how.start)
        jobs = resolve(
            env, algorithm, dict(values), out=out, resume=how.resume, start=start, **asked
        )
        if out is not None and jobs[0].config.swept and distributed.is_main_process():
            refuse_if_taken_for_sweep(out, how.resume)
        results = [run_job(job, how, is_alone=len(jobs) == 1) for job in jobs]
    runs = [each for result in results for each in result]
    if all(len(each.diverged) == len(each.seeds) for each in runs):
        raise FloatingPointError("every run of the sweep turned NaN or infinite")
    return runs
