"""Sampling against d3rlpy, the replay buffer against Flashbax, and the cost of loading.

d3rlpy needs PyTorch and an old Gymnasium, so `make bench` gives its table an environment apart.
"""

import contextlib
import io
import statistics
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from benchmarks.harness.tables import Report, cell, pair, ratio
from jaxenv import specs
from jaxenv.data import Dataset, ReplayBuffer, load

STORED, EPISODE_STEPS = 10**6, 1000
TRANSITIONS, SLICES, SLICE_STEPS = 256, 64, 20
SCAN_STEPS, ROUNDS = 128, 15
TURNS = "They take turns, and the median round counts."
# The sizes of HalfCheetah, the usual offline task, and of a MinAtar game.
VECTORS = jaxenv.EnvSpec(specs.Box(-np.inf, np.inf, (17,)), specs.Box(-1, 1, (6,)))
GRIDS = jaxenv.EnvSpec(specs.Box(0, 1, (10, 10, 4), bool), specs.Discrete(6))

Body = Callable[[Any, jax.Array, Any], tuple[Any, Any]]


def report_sampling(report: Report) -> None:
    import d3rlpy

    arrays = random_arrays(STORED)
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = d3rlpy.dataset.MDPDataset(**arrays)
    dataset, buffer = Dataset.from_arrays(**arrays), ReplayBuffer.empty(VECTORS, STORED, 16)
    buffer = jax.jit(ReplayBuffer.extend)(buffer, random_steps(VECTORS, STORED // 16, 16))
    works = {
        f"{TRANSITIONS} transitions": (
            lambda store, key, _: (store, store.sample_transitions(key, TRANSITIONS)),
            lambda: theirs.sample_transition_batch(TRANSITIONS),
        ),
        f"{SLICES} trajectories of {SLICE_STEPS}": (
            lambda store, key, _: (store, store.sample_trajectories(key, SLICES, SLICE_STEPS)),
            lambda: theirs.sample_trajectory_batch(SLICES, SLICE_STEPS),
        ),
    }
    table = report.add_table(
        f"Sampling from {STORED:,} steps, in episodes of {EPISODE_STEPS:,} (µs a mini-batch)",
        *("Work", "d3rlpy", "Dataset", "Ratio", "ReplayBuffer", "Ratio"),
        method=f"Ours run in a compiled scan, and d3rlpy in a Python loop. {TURNS}",
    )
    for name, (body, sample) in works.items():
        entries = {"d3rlpy": Loop(sample), "set": Scan(body, dataset), "ring": Scan(body, buffer)}
        slow, *ours = measure_microseconds(entries).values()
        cells = [(cell("{:.1f}", fast), cell("{:.0f}x", slow / fast)) for fast in ours]
        table.add_row(name, cell("{:.0f}", slow), *cells[0], *cells[1])


def report_replay(report: Report) -> None:
    table = report.add_table(
        f"Replay buffer (µs to add a step of every lane, or to sample {TRANSITIONS}; "
        "pairs are ours / Flashbax's)",
        *("Observation", "Lanes", "Capacity", "Add", "Sample", "Both", "Ratio for both", "MB"),
        method=f"Each runs in a compiled scan of {SCAN_STEPS} calls on a full buffer. {TURNS}",
    )
    for name, spec, lanes, capacity in [
        ("17 floats", VECTORS, 16, 10**5),
        ("17 floats", VECTORS, 16, 10**6),
        ("17 floats", VECTORS, 1024, 10**5),
        ("17 floats", VECTORS, 1024, 10**6),
        ("400 bools", GRIDS, 128, 10**5),
        ("400 bools", GRIDS, 128, 10**6),
    ]:
        steps = random_steps(spec, SCAN_STEPS, lanes)
        entries, megabytes = {}, []
        for side in make_our_buffer, make_flashbax_buffer:
            state, add, sample = side(spec, capacity, lanes, steps)
            megabytes.append(nbytes(state) / 1e6)
            entries |= make_scans(side.__name__, state, add, sample, steps, capacity // lanes)
        times = list(measure_microseconds(entries).values())
        table.add_row(
            *(name, lanes, capacity),
            *(pair("{:.1f}", times[i], times[i + 3]) for i in range(3)),
            ratio(times[5] / times[2]),
            pair("{:.3g}", *megabytes),
        )


def make_our_buffer(spec: jaxenv.EnvSpec, capacity: int, lanes: int, steps: Any) -> tuple[Any, ...]:
    def add(buffer: ReplayBuffer, step: jaxenv.Trajectory) -> ReplayBuffer:
        flags, final = (step.terminated, step.truncated), step.next_observation
        after = jaxenv.TimeStep(final, final, step.reward, *flags, None, None, {})
        return buffer.add(after.replace(observation=step.observation), step.action, after)

    def sample(buffer: ReplayBuffer, key: jax.Array) -> Any:
        got = buffer.sample_transitions(key, TRANSITIONS)
        return got.observations, got.actions, got.rewards, got.terminals, got.next_observations

    return ReplayBuffer.empty(spec, capacity, lanes), add, sample


def make_flashbax_buffer(
    spec: jaxenv.EnvSpec, capacity: int, lanes: int, steps: Any
) -> tuple[Any, ...]:
    """Its flat buffer, which also stores each observation once, but loses the final ones."""
    import flashbax

    def item(step: jaxenv.Trajectory) -> tuple[Any, ...]:
        return step.observation, step.action, step.reward, step.terminated

    def sample(state: Any, key: jax.Array) -> Any:
        drawn = buffer.sample(state, key).experience
        return *drawn.first, drawn.second[0]

    with warnings.catch_warnings(action="ignore"):  # It warns of its own use of `max_size`.
        buffer = flashbax.make_flat_buffer(capacity, 1, TRANSITIONS, add_batch_size=lanes)
    state = buffer.init(jax.tree.map(lambda table: table[0, 0], item(steps)))
    return state, lambda state, step: buffer.add(state, item(step)), sample


def make_scans(name: str, state: Any, add: Any, sample: Any, steps: Any, slots: int) -> Any:
    """Return scans that add, sample, and do both, each over its own full buffer."""
    filling = Scan(lambda state, _, step: (add(state, step), None), state, steps)
    for _ in range(slots // SCAN_STEPS + 1):
        filling()

    def both(state: Any, key: jax.Array, step: Any) -> tuple[Any, Any]:
        state = add(state, step)
        return state, sample(state, key)

    return {
        f"{name} add": filling,
        f"{name} sample": Scan(lambda state, key, _: (state, sample(state, key)), filling.state),
        f"{name} both": Scan(both, filling.state, steps),
    }


def report_loading(report: Report) -> None:
    table = report.add_table(
        "Loading 20,000 / 200,000 steps, in episodes of 1,000",
        *("Format", "Seconds", "Ratio", "Peak MB", "Ratio", "MB held", "MB of steps"),
        method="The median of 5 loads, after a first. The peak is NumPy's plus the device's.",
    )
    for format in "minari", "d3rlpy":
        costs = []
        for count in 20_000, 200_000:
            arrays = random_arrays(count)
            with tempfile.TemporaryDirectory() as folder:
                path = Dataset.from_arrays(**arrays).save(Path(folder, "data-v0"), format)
                costs.append((*measure_loading(path), nbytes(arrays) / 1e6))
        seconds, peaks, held, raw = zip(*costs, strict=True)
        pairs = [pair("{:.3g}", *sizes) for sizes in (seconds, peaks, held, raw)]
        ratios = [ratio(large / small) for small, large in (seconds, peaks)]
        table.add_row(format, pairs[0], ratios[0], pairs[1], ratios[1], *pairs[2:])


def measure_loading(path: Path) -> tuple[float, float, float]:
    """Return the seconds, the peak megabytes in NumPy and on the device, and those held after."""
    took = measure_microseconds({"load": Loop(lambda: jax.block_until_ready(load(path)), 1)}, 5)[
        "load"
    ]
    tracemalloc.start()
    held = nbytes(load(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return took / 1e6, (peak + held) / 1e6, held / 1e6


class Scan:
    """A compiled scan of `body(state, key, input) -> (state, output)`, which updates in place.

    Each step's output is carried to the next, so that all are computed and none is stacked.
    """

    calls = SCAN_STEPS

    def __init__(self, body: Body, state: Any, inputs: Any = None) -> None:
        def scan(state: Any, keys: jax.Array, inputs: Any) -> Any:
            first = jax.tree.map(lambda table: table[0], (keys, inputs))
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(body, state, *first)[1])
            return jax.lax.scan(
                lambda carry, x: (body(carry[0], *x), None), (state, blank), (keys, inputs)
            )[0]

        self.state, self.inputs, self.seed = jax.tree.map(jnp.copy, state), inputs, 0
        self.scan = jax.jit(scan, donate_argnums=0)

    def __call__(self) -> float:
        self.seed += 1  # Fresh draws, or the rows sampled would stay in the processor's cache.
        keys = jax.random.split(jax.random.key(self.seed), SCAN_STEPS).block_until_ready()
        start = time.perf_counter()
        self.state, _ = jax.block_until_ready(self.scan(self.state, keys, self.inputs))
        return time.perf_counter() - start


class Loop:
    def __init__(self, function: Callable[[], Any], calls: int = 8) -> None:
        self.function, self.calls = function, calls

    def __call__(self) -> float:
        start = time.perf_counter()
        for _ in range(self.calls):
            self.function()
        return time.perf_counter() - start


def measure_microseconds(
    entries: Mapping[str, Scan | Loop], rounds: int = ROUNDS
) -> dict[str, float]:
    """Let the entries take turns, and return each one's median for one call, after a warm-up."""
    turns = [{name: entry() for name, entry in entries.items()} for _ in range(1 + rounds)]
    return {
        name: 1e6 * statistics.median(turn[name] for turn in turns[1:]) / entry.calls
        for name, entry in entries.items()
    }


def random_arrays(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "observations": rng.random((count, 17), np.float32),
        "actions": rng.random((count, 6), np.float32),
        "rewards": rng.random(count, np.float32),
        "terminals": np.zeros(count, bool),
        "timeouts": np.arange(1, count + 1) % EPISODE_STEPS == 0,
    }


def random_steps(spec: jaxenv.EnvSpec, steps: int, lanes: int) -> jaxenv.Trajectory:
    """Return steps that go on from their own end, with the lanes' truncations spread out."""
    rng = np.random.default_rng(0)

    def table(leaf: Any) -> np.ndarray:
        return rng.integers(2, size=(steps, lanes, *leaf.shape), dtype=np.uint8).astype(leaf.dtype)

    seen, clock = table(spec.observation), np.arange(steps * lanes).reshape(lanes, steps).T
    played = seen, None, table(spec.action), table(spec.reward), np.roll(seen, -1, 0), None
    return jax.device_put(jaxenv.Trajectory(*played, clock < 0, clock % EPISODE_STEPS == 0, {}))


def nbytes(tree: Any) -> int:
    return sum(table.nbytes for table in jax.tree.leaves(tree))
