"""Finding the fastest `schedule`, `unroll` and back end for a `Batch`, by timing them."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, get_args

import jax
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.policies import Policy
from jaxenv.batch.restarts import Schedule
from jaxenv.batch.timing import Workload, race_workloads, rollout_workload, steps_that_fit
from jaxenv.compiler import mosaic_backend, primitive
from jaxenv.core.env import Env
from jaxenv.core.wrapper import has_physics, layers

SCHEDULES: tuple[Schedule, ...] = get_args(Schedule)
_UNROLLS = 1, 2, 4, 8
# A smaller gain is as likely to be noise, and is not worth a longer compile.
_CLEAR_GAIN = 1.05
_MIN_ROUNDS = 11
# Schedules differ only once episodes end, so short rollouts get more rounds.
_MIN_STEPS_IN_A_RACE = 256
# Two back ends round differently. Chaos soon magnifies that, and now and then it decides a contact.
_COMPARED_STEPS, _TOLERANCE, _AGREEING_SHARE = 2, 1e-3, 0.99


class Tuning(NamedTuple):
    """The fields of a `Batch` that change its speed and not its results."""

    schedule: Schedule | None = None
    unroll: int | None = None

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(batch.schedule, batch.unroll)

    def __str__(self) -> str:
        return f"schedule {self.schedule or 'default'}, unroll {self.unroll or 'default'}"


UNTUNED = Tuning()


def tune(batch: Batch, policy: Policy | None = None) -> Batch:
    """Return `batch` with the `schedule` and `unroll` whose `rollout` is fastest on this device.

    It races the schedules, and then the winner with 1, 2, 4 and 8 steps a pass, compiling up to
    eight rollouts. `batch` itself is returned unless another is over 5% faster, twice. Results
    change by the rounding of floats at most. Call it outside `jax.jit`, and before any `reset`.

    On an H100 or a newer GPU, a MuJoCo task with no `backend` first tries "mosaic". The env gets
    that back end if its steps agree with the default's, and it wins in the same way.

    Args:
        batch: The lanes.
        policy: What acts meanwhile; by default `random_policy`. One with a `memory` attribute,
            such as a trained agent, starts each episode from that memory.
    """
    if isinstance(batch, Env):
        raise TypeError("tune takes a Batch; pass jaxenv.Batch(env, n)")
    if isinstance(batch, HostBatch):
        raise TypeError("a HostBatch runs outside JAX, so it has nothing to tune")
    if not isinstance(batch, Batch):
        raise TypeError(f"tune takes a Batch, got a {type(batch).__name__}")
    if not (policy is None or callable(policy)):
        raise TypeError(f"policy must be callable, got a {type(policy).__name__}")
    # Under `jit`, even a key from a constant seed is traced.
    values = jax.tree.leaves((batch, policy, jax.random.key(0)))
    if any(isinstance(value, jax.core.Tracer) for value in values):
        raise TypeError("tune times real runs, so call it outside jit, vmap and grad")
    steps, workload = steps_that_fit(batch), functools.partial(rollout_workload, policy=policy)
    return find_fastest(_try_mosaic(batch, steps, workload), steps, workload)


def find_fastest(
    batch: Batch,
    steps: int,
    workload: Callable[[Batch, int], Workload] = rollout_workload,
    schedules: Sequence[Schedule] = SCHEDULES,
) -> Batch:
    """Return the variant of `batch` that is fastest at `workload(variant, steps)`."""
    given, rounds = Tuning.of(batch), _count_rounds(steps)

    @functools.cache  # JAX compiles a function only once, however many races it runs in.
    def workload_of(tuning: Tuning) -> Workload:
        own = workload(batch.replace(**tuning._asdict()), steps)
        if tuning.unroll == given.unroll:
            return own
        return own._replace(begin=workload_of(tuning._replace(unroll=given.unroll)).begin)

    def winner(*challengers: Tuning) -> Tuning:
        best, entrants = given, dict.fromkeys([given, *challengers])
        if len(entrants) > 1:
            workloads = {str(each): workload_of(each) for each in entrants}
            timings = race_workloads(workloads, batch.n, steps, rounds)
            speeds = {each: timings[str(each)].steps_per_second for each in entrants}
            for each in entrants:
                if speeds[each] > _CLEAR_GAIN * speeds[best]:
                    best = each
        return best

    best = winner(
        *(given._replace(schedule=each) for each in schedules if _has_own_code(batch, each))
    )
    if not _is_slow_to_compile(batch):
        best = winner(best, *(best._replace(unroll=each) for each in _UNROLLS if each <= steps))
    best = winner(best)  # The fastest of many may merely have been lucky.
    return batch if best == given else batch.replace(**best._asdict())


def _count_rounds(steps: int) -> int:
    return max(_MIN_ROUNDS, _MIN_STEPS_IN_A_RACE // steps)


def _try_mosaic(batch: Batch, steps: int, workload: Callable[[Batch, int], Workload]) -> Batch:
    """Return `batch` with its physics on Mosaic, if that can run here and is right and faster."""
    if mosaic_backend.find_obstacle(_devices(batch)) or _find_backend(batch) != "default":
        return batch
    path = "env." * (len(layers(batch.env)) - 1) + "backend"
    challenger = batch.replace(env=batch.env.replace(**{path: "mosaic"}))
    usual = workload(batch, steps)
    workloads = {
        "default": usual,
        "mosaic": workload(challenger, steps)._replace(begin=usual.begin),
    }
    if fault := _find_fault(*workloads.values()):
        warnings.warn(f"tune passed over the back end 'mosaic', as {fault}", stacklevel=3)
        return batch

    def wins() -> bool:
        timings = race_workloads(workloads, batch.n, steps, _count_rounds(steps))
        return (
            timings["mosaic"].steps_per_second > _CLEAR_GAIN * timings["default"].steps_per_second
        )

    return challenger if wins() and wins() else batch


def _find_fault(trusted: Workload, other: Workload) -> str | None:
    """Return how the other fails to go on as the trusted one does, from the midst of play."""
    keys = jax.random.split(jax.random.key(0), 3)
    start = jax.jit(trusted.begin)(keys[0])
    play = jax.jit(trusted.play).lower(keys[1], start).compile()
    start, _ = play(keys[1], start)
    expected = play(keys[2], start)[1]
    try:
        found = jax.device_get(
            jax.jit(other.play).lower(keys[2], start).compile()(keys[2], start)[1]
        )
    except Exception as error:  # Pallas is experimental, and the default still serves.
        return f"it failed with {error!r}"

    def agrees(*pair: Any) -> np.ndarray:
        first, second = (np.asarray(each[:_COMPARED_STEPS], float).swapaxes(0, 1) for each in pair)
        within = tuple(range(1, first.ndim))
        return abs(first - second).max(within) <= _TOLERANCE * (1 + abs(first).max(within))

    share = np.all(jax.tree.leaves(jax.tree.map(agrees, expected, found)), axis=0).mean()
    return None if share >= _AGREEING_SHARE else f"its results differ in {1 - share:.0%} of lanes"


def _find_backend(batch: Batch) -> str | None:
    """Return the back end that the env's physics asks for, or "default". Most envs have none."""
    if not has_physics(batch.env):
        return None
    begin, play, *_ = rollout_workload(batch, 1)
    program = jax.make_jaxpr(lambda key: play(key, begin(key)))(jax.random.key(0))
    if not primitive.appears_in(program.jaxpr):
        return None
    return vars(layers(batch.env)[-1])["backend"] or "default"


def _is_slow_to_compile(batch: Batch) -> bool:
    """XLA would compile the physics again for each step of a pass, to save a few kernels in 500."""
    backend = _find_backend(batch)
    return backend == "jax" or (backend == "default" and _platform(batch) != "cpu")


def _has_own_code(batch: Batch, schedule: Schedule) -> bool:
    """Return whether the schedule has code of its own, for this batch on its device."""
    return batch.autoreset and (schedule != "spare" or _platform(batch) == "cpu")


def _platform(batch: Batch) -> str:
    return _devices(batch)[0].platform


def _devices(batch: Batch) -> list[Any]:
    # A new array shows the default device, even within `jax.default_device`.
    return list(jax.numpy.zeros(()).devices() if batch.mesh is None else batch.mesh.devices.flat)
