"""`jaxenv selftest`: whether the tasks and PPO are right on this device, and how fast they run."""

import argparse
import functools
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax

import jaxenv
from jaxenv import learn
from jaxenv.batch.timing import race_workloads, rollout_workload, steps_that_fit
from jaxenv.cli import devices, faults, flags
from jaxenv.cli.flags import Command, Result
from jaxenv.compiler import mosaic_backend
from jaxenv.core.errors import describe_unknown_id
from jaxenv.core.wrapper import has_physics
from jaxenv.testing import recordings

_MINUTES = 8
# Nothing starts in the last quarter of the time, since what has started cannot be stopped.
_SHARE_FOR_STARTING = 0.75
_MOST_THREADS = 16
_PPO = "PPO"
_PPO_ID, _LEAST_PPO_RETURN = "CartPole-v1", 400  # Random play gets 22.
_TIMED_IDS = "CartPole-v1", "MinAtar/Breakout-v1", "Hopper-v5"
# For an accelerator, XLA would need all the time, or more, to compile one of these.
_SLOWEST = "Ant-", "Humanoid", "dm_control/humanoid-", "dm_control/swimmer-swimmer15"
_MOSAIC_IDS = "Hopper-v5", "Ant-v5"
_CPU_LANES, _ACCELERATOR_LANES = (64, 512, 4096), (256, 4096, 65536)
_FAILED, _OUT_OF_TIME = 1, 3

Check = dict[str, Any]


class _Task(NamedTuple):
    """An id, and any back end in place of the device's default."""

    id: str
    backend: str | None = None

    @property
    def params(self) -> dict[str, str]:
        return {"backend": self.backend} if self.backend else {}

    def __str__(self) -> str:
        return f"{self.id} on {self.backend}" if self.backend else self.id


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="built-in tasks; default: all")
    parser.add_argument(
        "--minutes",
        type=flags.count,
        help=f"the time allowed; default: {_MINUTES}, or no limit on a CPU",
    )


def selftest(arguments: argparse.Namespace) -> Result:
    """Check the tasks and PPO on this device, and time a few rollouts."""
    start, known = time.monotonic(), recordings.recorded_ids()
    for id in arguments.ids:
        if id not in known:
            raise ValueError(describe_unknown_id("built-in task", id, known))
    named = list(dict.fromkeys(arguments.ids))
    devices.announce()
    device = jax.devices()[0]
    is_cpu = device.platform == "cpu"
    minutes = arguments.minutes or (math.inf if is_cpu else _MINUTES)

    def has_time() -> bool:
        return time.monotonic() - start < 60 * minutes * _SHARE_FOR_STARTING

    left_out = [] if named or is_cpu else [id for id in known if id.startswith(_SLOWEST)]
    ids = named or [id for id in known if id not in left_out]
    on_mosaic = _list_mosaic_tasks(named or [id for id in known if id in _MOSAIC_IDS])
    checks = list(_run_checks([*on_mosaic, *map(_Task, ids)], has_time))
    passed = {check["name"] for check in checks if check["outcome"] == "passed"}
    timed = [*(each for each in on_mosaic if str(each) in passed), *map(_Task, named or _TIMED_IDS)]
    sizes = _CPU_LANES if is_cpu else _ACCELERATOR_LANES
    speeds = [_speed(task, n) for task in timed for n in sizes if has_time()]
    status, text = _verdict(checks, f"{device.device_kind} with JAX {jax.__version__}")
    if left_out:
        command = f"jaxenv selftest --minutes 120 {' '.join(left_out)}"
        text += f"\nleft out, as slow to compile; check with: {command}"
    return {
        "device": device.device_kind,
        "jax": jax.__version__,
        "jaxenv": jaxenv.__version__,
        "checks": checks,
        "left_out": left_out,
        "speeds": speeds,
        "seconds": time.monotonic() - start,
        "exit_status": status,
    }, text


def _list_mosaic_tasks(ids: list[str]) -> list[_Task]:
    if mosaic_backend.find_obstacle(jax.devices()):
        return []
    return [_Task(id, "mosaic") for id in ids if has_physics(jaxenv.make(id))]


def _run_checks(tasks: list[_Task], has_time: Callable[[], bool]) -> Iterator[Check]:
    """Compiling takes nearly all the time, and holds no lock, so threads share the checks."""

    def replay(task: _Task) -> Check:
        if has_time():
            return _attempt(str(task), functools.partial(_check_replay, task)) | task._asdict()
        skipped = {"name": str(task), "outcome": "skipped", "message": "there was no time left"}
        return skipped | task._asdict()

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        training = pool.submit(_attempt, _PPO, _check_ppo)
        replays = [pool.submit(replay, task) for task in tasks]
        for future in *replays, training:
            check = future.result()
            _report(check["name"], f"{check['outcome']}: {check['message']}")
            yield check
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(name: str, check: Callable[[], Check]) -> Check:
    start = time.monotonic()
    try:
        found = check()
    except Exception as error:  # A device may refuse one program, and run all the others.
        found = {"outcome": "failed", "message": f"{name}: {faults.one_line(error)}"}
    return {"name": name, **found, "seconds": time.monotonic() - start}


def _check_replay(task: _Task) -> Check:
    found = recordings.replay(task.id, **task.params)
    mismatches = [mismatch._replace(id=str(task)) for mismatch in found]
    return {
        "outcome": "failed" if mismatches else "passed",
        "message": "; ".join(map(str, mismatches)) or "step and rollout match the recording",
        "mismatches": [mismatch._asdict() for mismatch in mismatches],
    }


def _check_ppo() -> Check:
    with recordings.as_recorded():
        env, (train_key, test_key) = jaxenv.make(_PPO_ID), jax.random.split(jax.random.key(0))
        agent, _ = learn.train(train_key, env, learn.preset(_PPO_ID))
        score = float(jaxenv.evaluate(test_key, env, agent, episodes=256).mean)
    return {
        "outcome": "passed" if score >= _LEAST_PPO_RETURN else "failed",
        "message": f"{_PPO} scores {score:.0f} on {_PPO_ID}, and needs {_LEAST_PPO_RETURN}",
        "mean_return": score,
    }


def _speed(task: _Task, lanes: int) -> dict[str, Any]:
    batch, name = jaxenv.Batch(jaxenv.make(task.id, **task.params), lanes), str(task)
    steps = steps_that_fit(batch)
    size = task._asdict() | {"lanes": lanes, "steps": steps}
    try:
        (timing,) = race_workloads({name: rollout_workload(batch, steps)}, lanes, steps, 3).values()
    except jax.errors.JaxRuntimeError as error:  # As when a small device runs out of memory.
        _report(name, f"not timed in {lanes:,} lanes: {faults.one_line(error)}")
        return size | {"error": faults.one_line(error)}
    _report(name, f"{timing.steps_per_second:,.0f} steps/s in {lanes:,} lanes")
    return size | timing._asdict()


def _verdict(checks: list[Check], where: str) -> tuple[int, str]:
    failed = [check["message"] for check in checks if check["outcome"] == "failed"]
    skipped = [check["id"] for check in checks if check["outcome"] == "skipped"]
    lines = [
        f"{len(checks) - len(failed) - len(skipped)} of {len(checks)} checks passed on {where}"
    ]
    lines += (f"failed: {message}" for message in failed)
    if skipped:
        lines.append(
            f"time ran out; go on with: jaxenv selftest {' '.join(dict.fromkeys(skipped))}"
        )
    return _FAILED if failed else _OUT_OF_TIME if skipped else 0, "\n".join(lines)


def _report(name: str, text: str) -> None:
    print(f"{name:30} {text}", file=sys.stderr, flush=True)


COMMANDS: dict[str, Command] = {"selftest": (declare, selftest)}
