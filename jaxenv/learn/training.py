"""Training as pure functions: a first state, and one rollout with the update that follows it."""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenv.batch.batch import Batch
from jaxenv.batch.host import HostBatch
from jaxenv.batch.lanes import lanes_per_device
from jaxenv.batch.policies import broadcast_memory
from jaxenv.batch.rollout import RolloutState, Trajectory, first_state
from jaxenv.batch.tuning import UNTUNED, Tuning
from jaxenv.core import keys
from jaxenv.core.compiling import bounded_jit
from jaxenv.core.env import Env
from jaxenv.core.struct import Record
from jaxenv.core.tree import copy_tree, is_traced, select, strip_weak_types
from jaxenv.core.types import Key, PyTree
from jaxenv.core.wrapper import Wrapper
from jaxenv.data.dataset import Dataset
from jaxenv.learn.algorithm import Algorithm, bind_spec
from jaxenv.learn.algorithms import PPO
from jaxenv.learn.metrics import (
    EpisodeTotals,
    Metrics,
    is_reserved,
    mark_gaps,
    measure_episodes,
    measure_info,
)
from jaxenv.learn.optimisers import Divergence
from jaxenv.learn.policy import Policy
from jaxenv.specs import EnvSpec
from jaxenv.specs.trees import structure

Task: TypeAlias = Env | HostBatch | Dataset

DIVERGENCE_ADVICE = (
    "Look for such a value, or a huge one, in the env's observations and rewards, or lower the "
    "learning rate"
)


class TrainState(Record):
    """Everything that training carries from one update to the next.

    Attributes:
        updates: The number of updates so far.
        learner: The algorithm's own state.
        play: Where the lanes have got to; `None` offline.
    """

    key_words: jax.Array
    updates: jax.Array
    learner: PyTree
    play: Any
    totals: Any


class LoopOptions(NamedTuple):
    """How an update is compiled. None of it changes what is learnt, beyond rounding."""

    mesh: Mesh | None = None
    tuning: Tuning = UNTUNED
    log_info: tuple[str, ...] = ()


def train(
    key: Key, env: Task, settings: Algorithm | None = None, *, mesh: Mesh | None = None
) -> tuple[Policy, Metrics]:
    """Train on `env`, and return the agent and each update's metrics.

    It is a pure function, so `vmap` runs many keys, settings or env parameters in one program.
    In an update whose count of `episodes` is 0, `mean_return` and `mean_length` are NaN, or 0 under
    `jax.debug_nans`.

    Args:
        key: The source of all randomness.
        env: An `Env`, a `HostBatch` of `settings.lanes` lanes, or a `Dataset`.
        settings: An `Algorithm`; by default `PPO()`.
        mesh: Devices that share out the lanes. They change the result by rounding at most.

    Returns:
        The agent, and a dict of arrays of shape `(settings.updates,)`.

    Raises:
        SpecError: The algorithm cannot learn the env's spec.
        TypeError: `env` is a `Batch`; pass `batch.env`, and set `lanes`.
        FloatingPointError: Training turned NaN. Under `jit` or `vmap` only the metrics show it.

    Examples:
        >>> env = jaxenv.make("CartPole-v1")
        >>> ppo = learn.PPO(steps=8192, lanes=16, rollout_steps=128)
        >>> train_seeds = jax.vmap(lambda key: learn.train(key, env, ppo))
        >>> agents, metrics = train_seeds(jax.random.split(key, 3))
        >>> metrics["mean_return"].shape  # Three seeds, and four updates
        (3, 4)
    """
    algorithm = PPO() if settings is None else settings
    check_task(env, algorithm, mesh)
    return _run_updates(key, env, algorithm, algorithm.updates, mesh)[1:]


def init_training(key: Key, env: Task, algorithm: Algorithm) -> TrainState:
    """Return the state from which `train` would begin, for `continue_training`."""
    check_task(env, algorithm, None)
    return _init_state(key, env, algorithm)


def continue_training(
    state: TrainState, env: Task, algorithm: Algorithm, updates: int, *, mesh: Mesh | None = None
) -> tuple[TrainState, Policy, Metrics]:
    """Make some more `updates`, and return the state, the agent and the metrics, as `train` does.

    Between calls the leaves of `env` and `algorithm` may change, and so may `state.learner`.
    Schedules run over `algorithm.steps` in all, so calls that add up to it equal one `train`.
    """
    check_task(env, algorithm, mesh)
    if not is_traced(state.updates) and int(state.updates) + updates > algorithm.updates:
        raise ValueError(
            f"{int(state.updates)} updates and {updates} more would pass the end of the schedule, "
            f"at {algorithm.updates}; raise `steps`"
        )
    return _run_updates(state, env, algorithm, updates, mesh)


def _run_updates(
    start: Key | TrainState, env: Task, algorithm: Algorithm, updates: int, mesh: Mesh | None
) -> tuple[Any, Policy, Metrics]:
    # JAX does not trace anew when that switch changes, so it has to be an argument.
    options = {"updates": updates, "mesh": mesh, "shuns_nans": jax.debug_nans.value}
    state, agent, metrics, diverged = _scan_updates(start, env, algorithm, **options)
    if not is_traced(diverged) and (name := diverged.first()):
        raise FloatingPointError(f"{name} turned NaN or infinite. {DIVERGENCE_ADVICE}")
    return state, agent, metrics


@bounded_jit("updates", "mesh", "shuns_nans")
def _scan_updates(
    start: Key | TrainState,
    env: Task,
    algorithm: Algorithm,
    *,
    updates: int,
    mesh: Mesh | None,
    shuns_nans: bool,
) -> tuple[TrainState | None, Policy, Metrics, Divergence]:
    first = start if isinstance(start, TrainState) else init_state(start, env, algorithm)
    last, metrics = jax.lax.scan(
        lambda state, _: update_once(state, env, algorithm, LoopOptions(mesh)),
        first,
        length=updates,
    )
    kept = last if first is start else None  # `train` lets it go, and any replay buffer with it.
    metrics = metrics if shuns_nans else mark_gaps(metrics)
    return (
        kept,
        make_agent(last, env, algorithm),
        metrics,
        Divergence.between(first.learner, last.learner),
    )


def spec_of(task: Task) -> EnvSpec:
    """Return one lane's spec."""
    return task.env_spec if isinstance(task, HostBatch) else task.spec


def check_task(task: Task, algorithm: Algorithm, mesh: Mesh | None) -> None:
    """Raise if these cannot train together, for a reason that needs no tracing."""
    name = type(algorithm).__name__
    if isinstance(task, Batch):
        raise TypeError(
            f"training makes its own Batch: pass batch.env and {name}(lanes={task.n}), "
            "with wrappers.Randomize for parameters that vary"
        )
    if not isinstance(task, Task):
        raise TypeError(
            f"training needs an Env, as from jaxenv.make, a HostBatch or a Dataset, got {task!r}"
        )
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"training needs an instance of a learn.Algorithm, got {algorithm!r}")
    if isinstance(task, HostBatch) and task.n != algorithm.lanes:
        raise ValueError(f"the HostBatch has {task.n} lanes; pass {name}(lanes={task.n})")
    if mesh is not None and not isinstance(task, Env):
        raise ValueError(f"a {type(task).__name__} cannot be spread over devices")
    lanes = algorithm.lanes if mesh is None else lanes_per_device(algorithm.lanes, mesh)
    if lanes * algorithm.rollout_steps >= 2**31:
        raise ValueError(
            f"a rollout of {lanes:,} lanes by {algorithm.rollout_steps:,} steps is too large for "
            "a device's memory; lower lanes or rollout_steps"
        )


def init_state(key: Key, task: Task, algorithm: Algorithm, schedule: Any = None) -> TrainState:
    init_key, reset_key, run_key = jax.random.split(keys.to_additive(key), 3)
    init_key = jax.random.wrap_key_data(keys.to_words(init_key), impl=keys.DEFAULT)
    algorithm = bind_spec(algorithm, spec_of(task))
    learner = strip_weak_types(algorithm.init(init_key, algorithm.spec))
    state = TrainState(keys.to_words(run_key), jnp.zeros((), jnp.int32), learner, None, None)
    if isinstance(task, Dataset):
        return state
    batch = make_batch(task, algorithm, LoopOptions(tuning=Tuning(schedule)))
    play = first_state(reset_key, batch, algorithm.memory(algorithm.spec))
    nothing = jax.tree.map(lambda part: jnp.zeros(part.shape, jnp.float32), play.timestep.reward)
    totals = EpisodeTotals(nothing, jnp.zeros(algorithm.lanes, jnp.int32))
    return state.replace(play=play, totals=totals)


_init_state = bounded_jit()(init_state)


def update_once(
    state: TrainState, task: Task, algorithm: Algorithm, options: LoopOptions
) -> tuple[TrainState, Metrics]:
    """Play one rollout and learn from it.

    On a mesh the hooks still see every lane, and the compiler shares their work out. So an
    algorithm that has never heard of devices is right on any number of them.
    """
    algorithm = bind_spec(algorithm, spec_of(task))
    if options.mesh is None:
        return _update(state, task, algorithm, options)
    mesh = with_auto_axes(options.mesh)
    placement = state_shardings(state, mesh, PartitionSpec(mesh.axis_names))
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        state = jax.lax.with_sharding_constraint(state, placement)
        state, metrics = _update(state, task, algorithm, options._replace(mesh=mesh))
        return jax.lax.with_sharding_constraint(state, placement), metrics


def _update(
    state: TrainState, task: Task, algorithm: Any, options: LoopOptions
) -> tuple[TrainState, Metrics]:
    run_key = jax.random.wrap_key_data(state.key_words, impl=keys.FLAT)
    play_key, update_key = (jax.random.fold_in(run_key, 2 * state.updates + i) for i in (0, 1))
    name, batch = type(algorithm).__name__, make_batch(task, algorithm, options)

    with jax.named_scope("collect"):
        result = algorithm.collect(play_key, copy_tree(state.learner), batch, state.play)
    play, trajectory = _check_collect(f"{name}.collect", algorithm, state.play, result)
    totals, memory = None, None
    metrics: Metrics = {}
    if state.play is not None:
        totals, memory = _before_trajectory(state, algorithm, play, trajectory)
        totals, metrics = measure_episodes(algorithm.spec, totals, trajectory)
    if options.log_info:
        metrics |= measure_info(trajectory, options.log_info)

    with jax.named_scope("update"):
        arguments = *copy_tree((state.learner, trajectory)), *([] if memory is None else [memory])
        result = algorithm.update(update_key, *arguments)
    learner, own = _check_update(f"{name}.update", state.learner, result, taken=metrics)
    return TrainState(state.key_words, state.updates + 1, learner, play, totals), metrics | own


def _before_trajectory(
    state: TrainState, algorithm: Algorithm, play: RolloutState, trajectory: Trajectory
) -> tuple[EpisodeTotals, PyTree]:
    """Return each lane's totals and memory. A user's `collect` may have begun a new episode."""
    totals, memory = state.totals, state.play.memory
    if type(algorithm).collect in (Algorithm.collect, PPO.collect):
        return totals, memory
    if trajectory.time is not None:
        is_new = trajectory.time[0] == 0
    elif hasattr(play.state, "ticket"):  # A simulator has no clock, but counts its resets.
        is_new = jnp.full(algorithm.lanes, play.state.ticket[0] != state.play.state.ticket[0])
    else:
        return totals, memory
    first = broadcast_memory(algorithm.memory(algorithm.spec), play.timestep)
    return totals.clear(is_new), select(is_new, first, memory)


def make_agent(state: TrainState, task: Task, algorithm: Algorithm) -> Policy:
    spec = spec_of(task)
    agent = bind_spec(algorithm, spec).policy(state.learner, spec)
    if not isinstance(agent, Policy):
        raise TypeError(
            f"{type(algorithm).__name__}.policy must return super().policy(state, spec)"
        )
    if isinstance(task, Dataset):
        return agent.replace(masked=task.masked)
    return agent.replace(masked=bool(jax.tree.leaves(state.play.timestep.action_mask)))


def make_batch(task: Task, algorithm: Algorithm, options: LoopOptions) -> Any:
    if not isinstance(task, Env):
        return task
    if task.spec.global_state is not None and not algorithm.reads_global_state:
        task = _WithoutGlobalState(task)
    return Batch(task, algorithm.lanes, mesh=options.mesh, **options.tuning._asdict())


class _WithoutGlobalState(Wrapper):
    @property
    def spec(self) -> EnvSpec:
        return self.env.spec.replace(global_state=None)


def with_auto_axes(mesh: Mesh) -> Mesh:
    """Return the same devices with Auto axes, which leave the types of arrays as they are."""
    return Mesh(mesh.devices, mesh.axis_names)


def state_shardings(state: TrainState, mesh: Mesh, lanes: PartitionSpec) -> TrainState:
    """Return where each array lies: shared out if it belongs to the lanes, and else everywhere."""
    whole: Any = NamedSharding(mesh, PartitionSpec())
    split: Any = NamedSharding(mesh, lanes)
    return jax.tree.broadcast(TrainState(whole, whole, whole, play=split, totals=split), state)


def _check_collect(hook: str, algorithm: Algorithm, before: Any, result: Any) -> tuple[Any, Any]:
    if not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError(f"{hook} must return (play, trajectory), as rollout does")
    play, trajectory = result
    _check_same_form(hook, "play", before, play)
    leading = algorithm.rollout_steps, algorithm.lanes
    if before is not None and not (
        isinstance(trajectory, Trajectory) and trajectory.done.shape == leading
    ):
        raise TypeError(f"{hook} must return a Trajectory of (rollout_steps, lanes) = {leading}")
    return play, trajectory


def _check_update(hook: str, before: PyTree, result: Any, taken: Metrics) -> tuple[PyTree, Metrics]:
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise TypeError(f"{hook} must return the state and a dict of metrics, which may be empty")
    learner, metrics = strip_weak_types(result)
    _check_same_form(hook, "state", before, learner)
    for name, value in metrics.items():
        if not isinstance(name, str) or name in taken or is_reserved(name):
            raise ValueError(f"{hook} may not name a metric {name!r}; choose another name")
        if getattr(value, "shape", None) != ():
            raise TypeError(f"{hook} must give one number for the metric {name!r}; take a mean")
    return learner, metrics


def _check_same_form(hook: str, name: str, before: PyTree, after: PyTree) -> None:
    if structure(after) != structure(before):
        raise TypeError(f"{hook} must return a {name} with the structure of the one that it got")
    pairs = zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True)
    for (path, old), new in pairs:
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            raise TypeError(
                f"{hook} turned {name}{jax.tree_util.keystr(path)} from "
                f"{old.dtype}{list(old.shape)} into {new.dtype}{list(new.shape)}"
            )
