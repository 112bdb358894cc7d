"""Damaged inputs for each parser of ours. Each must be read or clearly refused, within the caps."""

import argparse
import contextlib
import io
import random
import re
import resource
import signal
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import jaxenv
from benchmarks.harness.tables import Report, cell
from jaxenv import data, specs
from jaxenv.cli import flags
from jaxenv.interop.ns3gym import spaces, wire
from jaxenv.learn.experiments.config import RunConfig
from jaxenv.learn.policy import AgentFile
from tests.data import recorder

MOST_INPUTS, SECONDS_A_PARSER = 20_000, 5
MOST_SECONDS, MOST_BYTES = 2, 2**30
FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures"
# What the command line reports as a user's mistake, in one line.
REFUSALS = ValueError, TypeError, OSError, argparse.ArgumentTypeError
EXTREMES = (
    *(b"0", b"-1", b"1e999", b"NaN", b"null", b"true", b'""', b"[]", b"{}", b"\xff" * 9),
    *(b"2147483647", b"4294967296", b"9" * 400, b"1e99999999", b"[" * 5000, "²٣".encode()),
)


class TooSlow(BaseException):
    """Not an `Exception`, which a reader would take for damage."""


def damage_bytes(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice((0, 1, 1, 4, 16))
        if rng.random() < 0.4 and (words := list(re.finditer(rb"[\w.-]+", content))):
            start, end = rng.choice(words).span()
        other = rng.randrange(len(content) + 1)
        repeated = content[start:end] * rng.choice((2, 50, 5000))
        parts = b"", rng.randbytes(end - start), content[other:][: end - start], repeated
        content = (content[:start] + rng.choice((*parts, rng.choice(EXTREMES))) + content[end:])[
            : 2**20
        ]
    return content


def list_parsers(folder: Path) -> Iterator[tuple[str, bytes, Callable[[bytes], Any]]]:
    """Yield the name of each, a valid input, and what reads it."""

    def read_parameter(id: str, name: str) -> Callable[[bytes], Any]:
        return lambda text: jaxenv.make(id, **{name: text.decode(errors="replace")})

    def read_file(name: str, read: Callable[[Path], Any]) -> Callable[[bytes], Any]:
        return lambda content: (path := folder / name).write_bytes(content) and read(path)

    def read_member(name: str, source: Any, member: str, read: Any) -> tuple[bytes, Any]:
        """Damage one member, since a checksum would stop any damage to the archive."""
        with zipfile.ZipFile(source) as archive:
            members = {each: archive.read(each) for each in archive.namelist()}

        def with_member(content: bytes) -> Any:
            with zipfile.ZipFile(folder / name, "w") as archive:
                for each, part in (members | {member: content}).items():
                    archive.writestr(each, part)
            return read(folder / name)

        return members[member], with_member

    def read_flag(read: Callable[[str], Any]) -> Callable[[bytes], Any]:
        return lambda text: read(text.decode(errors="replace"))

    yield "Maze", b"#####\n#>..#\n#.#G#\n#####", read_parameter("Maze-v0", "level")
    yield "Kitchen", b"XXPXX\nO  2O\nX1  X\nXDXSX", read_parameter("Overcooked-v0", "layout")
    yield "Warehouse", b".....\n.xx..\n.xx..\n..g..", read_parameter("rware-tiny-2ag-v2", "layout")
    yield "Lake", b"SFF\nFHF\nFFG", read_parameter("FrozenLake-v1", "desc")
    yield "Field size", b"8x10", read_parameter("Foraging-8x8-2p-2f-coop-v3", "field_size")
    yield "Range", b"(0.7, 2)", read_parameter("Hopper-v5", "healthy_z_range")
    yield "A flag's count", b"2.5M", read_flag(flags.count)
    yield "A flag's widths", b"[64, 64]", read_flag(flags.widths)
    yield "A flag's value", b'[1, {"a": 2.5}]', read_flag(flags.value)
    yield "Spec JSON", (FIXTURES / "spec-v2.json").read_bytes(), specs.from_json

    settings = (FIXTURES / "run-v3" / "settings.json").read_bytes()
    yield (
        "A run's settings",
        settings,
        read_file("settings.json", lambda path: RunConfig.read(path.parent)),
    )
    agent = FIXTURES / "agent-v1.npz"
    yield "Agent file", agent.read_bytes(), read_file("agent", AgentFile.read)
    yield "Its note", *read_member("agent", agent, "agent.json", AgentFile.read)
    array = next(name for name in zipfile.ZipFile(agent).namelist() if name.endswith(".npy"))
    yield "One of its arrays", *read_member("agent", agent, array, AgentFile.read)

    steps = {"obs": np.ones((4, 2)), "actions": [0, 1, 0, 1], "rewards": np.ones(4)}
    np.savez(archive := io.BytesIO(), **steps, dones=[0, 1, 0, 1])
    yield ".npz", archive.getvalue(), read_file("steps.npz", data.load)
    yield "One of its arrays", *read_member("steps.npz", archive, "obs.npy", data.load)
    seen = [recorder.vector([1, 2]), recorder.picture((2, 4, 3), np.zeros((2, 4, 3), np.uint8))]
    action = recorder.new_action([0.5], [1])
    records = [recorder.record(seen, action, 1, done, mask=(0, 1)) for done in (0, 0, 1)]
    demo = recorder.demo(recorder.new_brain(1, [2]), records)
    yield "Unity's .demo", demo, read_file("steps.demo", data.load)

    space = spaces.to_space({"a": specs.Box(0, 1, (3,)), "b": (specs.Discrete(3),)})
    frame = wire.encode("SimInitMsg", obsSpace=space, actSpace=space)
    yield "ns-3", frame, lambda x: spaces.from_space(wire.decode("SimInitMsg", x)["obsSpace"])


@contextlib.contextmanager
def limit_resources() -> Iterator[None]:
    """Allow `MOST_SECONDS` of this thread's work, and `MOST_BYTES` more of address space."""

    def stop(*_: Any) -> None:
        raise TooSlow

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MOST_BYTES, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def report_parsers(report: Report) -> None:
    table = report.add_table(
        f"Damaged inputs (each within {MOST_SECONDS} s and {MOST_BYTES / 2**30:g} GiB)",
        *("Parser", "Read", "Refused", "Faults", "Slowest, s"),
        method=f"Each parser reads randomly damaged copies of a valid input, for "
        f"{SECONDS_A_PARSER} s or {MOST_INPUTS:,} inputs.",
    )
    faults = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, valid, read in list_parsers(Path(folder)):
            read(valid)
            rng, counts, slowest = random.Random(0), [0, 0, 0], 0.0
            end = time.process_time() + SECONDS_A_PARSER
            while sum(counts) < MOST_INPUTS and time.process_time() < end:
                content, start = damage_bytes(valid, rng), time.process_time()
                try:
                    with limit_resources():
                        read(content)
                    counts[0] += 1
                except REFUSALS:
                    counts[1] += 1
                except (Exception, TooSlow) as error:
                    counts[2] += 1
                    faults[name, type(error)] = f"{name}: {error!r:.200} for {content[:200]!r}"
                slowest = max(slowest, time.process_time() - start)
            table.add_row(name, *counts, cell("{:.2f}", slowest))
    if faults:
        raise AssertionError("\n".join(faults.values()))
