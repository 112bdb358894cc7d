"""The workloads behind every speed figure, and the race that times them."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import specs
from jaxenv.batch.batch import Batch
from jaxenv.batch.outputs import write_over
from jaxenv.batch.policies import Policy, random_policy, starting_memory
from jaxenv.batch.rollout import RolloutState, first_state, rollout
from jaxenv.core.types import Action, Key, PyTree
from jaxenv.specs.leaves import Spec

_WARM_UP_ROUNDS = 2
_MAX_STEPS = 128
_MAX_KEPT_NUMBERS = 2**26
_KEPT_FIELDS = "observation", "action", "reward", "terminated", "truncated"


class Contender(NamedTuple):
    """`reset(key) -> state` and `step(key, state, actions) -> (state, outputs)`, over all lanes."""

    reset: Callable[[jax.Array], Any]
    step: Callable[[jax.Array, Any, Any], tuple[Any, Any]]
    key_impl: str = "threefry2x32"
    unroll: int = 1

    def scan(self, keys_and_actions: PyTree, state: PyTree) -> Any:
        """Take a step with each key and row of actions."""
        return jax.lax.scan(
            lambda state, x: self.step(x[0], state, x[1]),
            state,
            keys_and_actions,
            unroll=self.unroll,
        )


class Workload(NamedTuple):
    """`begin(key) -> state` and `play(key, state) -> (state, kept)`, which takes many steps.

    If it `donates`, each call may overwrite the state that it is given.
    """

    begin: Callable[[jax.Array], Any]
    play: Callable[..., tuple[Any, Any]]
    key_impl: str = "threefry2x32"
    donates: bool = False


class Timing(NamedTuple):
    steps_per_second: float
    compile_seconds: float
    peak_bytes: int


def contender(batch: Batch) -> Contender:
    """Return a batch as a contender that keeps the observation, the reward and both end flags."""

    def step(key: Key, state: PyTree, action: Action) -> tuple[Any, Any]:
        state, ts = batch.step(key, state, action)
        return state, (ts.observation, ts.reward, ts.terminated, ts.truncated)

    return Contender(lambda key: batch.reset(key)[0], step)


def rollout_workload(batch: Batch, steps: int, policy: Policy | None = None) -> Workload:
    """Return a `rollout` that keeps the observation, the action, the reward and both end flags.

    The policy is random by default.
    """
    acting = random_policy(batch) if policy is None else policy
    memory = starting_memory(acting)

    def play(key: Key, start: RolloutState, into: Any = None) -> tuple[RolloutState, Any]:
        end, seen = rollout(key, batch, acting, steps, start=start, memory=memory, into=into)
        return end, seen.replace(**dict.fromkeys(vars(seen).keys() - _KEPT_FIELDS))

    return Workload(lambda key: first_state(key, batch, memory), play)


def scan_workload(contender: Contender, action_spec: Spec, n: int, steps: int) -> Workload:
    """Return a scan that draws each step's actions, and keeps the contender's outputs and them."""
    spec = specs.batched(action_spec, n)

    def step(state: PyTree, key: Key) -> tuple[Any, Any]:
        action_key, step_key = jax.random.split(key)
        action = specs.sample(action_key, spec)
        state, outputs = contender.step(step_key, state, action)
        return state, (outputs, action)

    def play(key: Key, state: PyTree, into: Any = None) -> tuple[Any, Any]:
        keys = jax.random.split(key, steps)
        state, kept = jax.lax.scan(step, state, keys, unroll=contender.unroll)
        return state, kept if into is None else write_over(into, kept)

    return Workload(contender.reset, play, contender.key_impl)


def reusing_outputs(workload: Workload) -> Workload:
    """Return one of those two workloads, with each call writing over what the last one kept."""

    def begin(key: Key) -> tuple[Any, Any]:
        _, kept = jax.eval_shape(workload.play, key, state := workload.begin(key))
        return state, jax.tree.map(jnp.zeros_like, kept)

    def play(key: Key, last: tuple[Any, Any]) -> tuple[Any, None]:
        return workload.play(key, *last), None

    return Workload(begin, play, workload.key_impl, donates=True)


def steps_that_fit(batch: Batch) -> int:
    """Return the length of a timed rollout: 128, or less if what it keeps would be large."""
    spec = batch.env.spec
    numbers = batch.n * sum(map(specs.size, (spec.observation, spec.action, spec.reward)))
    return min(max(_MAX_KEPT_NUMBERS // numbers, 1), _MAX_STEPS)


def race(
    contenders: Mapping[str, Contender], action_spec: Spec, n: int, steps: int, rounds: int = 11
) -> dict[str, Timing]:
    """Time each contender's scan over actions drawn beforehand, as `race_workloads` would."""
    actions = specs.sample(jax.random.key(0), specs.batched(specs.batched(action_spec, n), steps))

    def runner(entry: Contender) -> _Runner:
        key = jax.random.key(0, impl=entry.key_impl)
        inputs = [(jax.random.split(key, steps), actions)] * (_WARM_UP_ROUNDS + rounds)
        return _Runner(entry.scan, jax.jit(entry.reset)(key), inputs)

    return _take_turns({name: runner(entry) for name, entry in contenders.items()}, n * steps)


def race_workloads(
    workloads: Mapping[str, Workload], n: int, steps: int, rounds: int = 11, threads: int = 1
) -> dict[str, Timing]:
    """Let the workloads take turns, each going on from its last state; the median round counts.

    Several `threads` compile them sooner, but then the times to compile include waiting.
    """

    def runner(entry: Workload) -> _Runner:
        key = jax.random.key(0, impl=entry.key_impl)
        begin_key, *play_keys = jax.random.split(key, 1 + _WARM_UP_ROUNDS + rounds)
        return _Runner(entry.play, jax.jit(entry.begin)(begin_key), play_keys, entry.donates)

    with ThreadPoolExecutor(threads) as pool:
        # JAX's contexts, such as that for x64, hold only in the caller's thread.
        runners = list((pool.map if threads > 1 else map)(runner, workloads.values()))
    return _take_turns(dict(zip(workloads, runners, strict=True)), n * steps)


def peak_bytes(compiled: Any) -> int:
    """Return the memory that the compiler reserves for arguments, results and temporaries."""
    memory = compiled.memory_analysis()
    results = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.argument_size_in_bytes + results + memory.temp_size_in_bytes


class _Runner:
    """A compiled `play(input, state) -> (state, kept)`, its state, and an input for each round."""

    def __init__(
        self, play: Callable[..., Any], state: PyTree, inputs: Sequence[Any], donates: bool = False
    ) -> None:
        self.state, self.inputs = jax.block_until_ready((state, inputs))
        start = time.perf_counter()
        jitted = jax.jit(play, donate_argnums=(1,) if donates else ())
        self.play = jitted.lower(self.inputs[0], self.state).compile()
        self.compile_seconds = time.perf_counter() - start
        self.peak_bytes = peak_bytes(self.play)

    def seconds_for(self, given: Any) -> float:
        start = time.perf_counter()
        self.state, _ = jax.block_until_ready(self.play(given, self.state))
        return time.perf_counter() - start


def _take_turns(runners: Mapping[str, _Runner], steps_per_turn: int) -> dict[str, Timing]:
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for inputs in zip(*(runner.inputs for runner in runners.values()), strict=True):
        for (name, runner), given in zip(runners.items(), inputs, strict=True):
            seconds[name].append(runner.seconds_for(given))
    return {
        name: Timing(
            steps_per_turn / statistics.median(seconds[name][_WARM_UP_ROUNDS:]),
            runner.compile_seconds,
            runner.peak_bytes,
        )
        for name, runner in runners.items()
    }
