"""The workload behind every speed figure: a jitted scan over actions drawn beforehand."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

from jaxenv import specs
from jaxenv.batch.batch import Batch
from jaxenv.specs.leaves import Spec

_WARM_UP_ROUNDS = 2


class Contender(NamedTuple):
    """`reset(key) -> state` and `step(key, state, actions) -> (state, outputs)`, over all lanes."""

    reset: Callable[[jax.Array], Any]
    step: Callable[[jax.Array, Any, Any], tuple[Any, Any]]
    key_impl: str = "threefry2x32"
    unroll: int = 1


class Timing(NamedTuple):
    steps_per_second: float
    compile_seconds: float
    peak_bytes: int


def contender(batch: Batch) -> Contender:
    """Return a batch as a contender that keeps the observation, the reward and both end flags."""

    def step(key: jax.Array, state: Any, action: Any) -> tuple[Any, Any]:
        state, ts = batch.step(key, state, action)
        return state, (ts.observation, ts.reward, ts.terminated, ts.truncated)

    return Contender(lambda key: batch.reset(key)[0], step)


def race(
    contenders: Mapping[str, Contender], action_spec: Spec, n: int, steps: int, rounds: int = 11
) -> dict[str, Timing]:
    """Let the contenders take turns, each going on from its last state; the median round counts."""
    actions = specs.sample(jax.random.key(0), specs.batched(specs.batched(action_spec, n), steps))
    runners = {name: _Runner(entry, actions, steps) for name, entry in contenders.items()}
    turns = [
        {name: runner.seconds_for_one_scan() for name, runner in runners.items()}
        for _ in range(_WARM_UP_ROUNDS + rounds)
    ]
    return {
        name: Timing(
            n * steps / statistics.median(turn[name] for turn in turns[_WARM_UP_ROUNDS:]),
            runner.compile_seconds,
            runner.peak_bytes,
        )
        for name, runner in runners.items()
    }


def peak_bytes(compiled: Any) -> int:
    """Return the memory that the compiler reserves for arguments, results and temporaries."""
    memory = compiled.memory_analysis()
    return memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes


class _Runner:
    def __init__(self, entry: Contender, actions: Any, steps: int) -> None:
        def scan(state: Any, inputs: Any) -> Any:
            return jax.lax.scan(
                lambda state, x: entry.step(x[0], state, x[1]), state, inputs, unroll=entry.unroll
            )

        key = jax.random.key(0, impl=entry.key_impl)
        self.inputs = jax.random.split(key, steps), actions
        self.state = jax.block_until_ready(jax.jit(entry.reset)(key))
        start = time.perf_counter()
        self.scan = jax.jit(scan).lower(self.state, self.inputs).compile()
        self.compile_seconds = time.perf_counter() - start
        self.peak_bytes = peak_bytes(self.scan)

    def seconds_for_one_scan(self) -> float:
        start = time.perf_counter()
        self.state, _ = jax.block_until_ready(self.scan(self.state, self.inputs))
        return time.perf_counter() - start
