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
from benchmarks.tables import heading, row
from jaxenv import data, specs
from jaxenv.cli import flags
from jaxenv.interop.ns3gym import spaces, wire
from jaxenv.learn.contract import agent_files
from jaxenv.learn.runs.plan import Plan
from tests.data import recorder

MOST_INPUTS, SECONDS_A_PARSER = 20_000, 5
MOST_SECONDS, MOST_BYTES = 2, 2**30
FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
# What the command line reports as a user's mistake, in one line.
REFUSALS = ValueError, TypeError, OSError, argparse.ArgumentTypeError
EXTREMES = (
    *(b"0", b"-1", b"1e999", b"NaN", b"null", b"true", b'""', b"[]", b"{}", b"\xff" * 9),
    *(b"2147483647", b"4294967296", b"9" * 400, b"1e99999999", b"[" * 5000, "²٣".encode()),
)


class TooSlow(BaseException):
    """Not an `Exception`, which a reader would take for damage."""


def damaged(content: bytes, rng: random.Random) -> bytes:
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


def parsers(folder: Path) -> Iterator[tuple[str, bytes, Callable[[bytes], Any]]]:
    """Yield the name of each, a sound input, and what reads it."""

    def typed(id: str, name: str) -> Callable[[bytes], Any]:
        return lambda text: jaxenv.make(id, **{name: text.decode(errors="replace")})

    def saved(name: str, read: Callable[[Path], Any]) -> Callable[[bytes], Any]:
        return lambda content: (path := folder / name).write_bytes(content) and read(path)

    def zipped(name: str, source: Any, member: str, read: Any) -> tuple[bytes, Any]:
        """Damage one member, since a checksum would stop any damage to the archive."""
        with zipfile.ZipFile(source) as archive:
            members = {each: archive.read(each) for each in archive.namelist()}

        def with_member(content: bytes) -> Any:
            with zipfile.ZipFile(folder / name, "w") as archive:
                for each, part in (members | {member: content}).items():
                    archive.writestr(each, part)
            return read(folder / name)

        return members[member], with_member

    def flag(read: Callable[[str], Any]) -> Callable[[bytes], Any]:
        return lambda text: read(text.decode(errors="replace"))

    yield "Maze", b"#####\n#>..#\n#.#G#\n#####", typed("Maze-v0", "level")
    yield "Kitchen", b"XXPXX\nO  2O\nX1  X\nXDXSX", typed("Overcooked-v0", "layout")
    yield "Warehouse", b".....\n.xx..\n.xx..\n..g..", typed("rware-tiny-2ag-v2", "layout")
    yield "Lake", b"SFF\nFHF\nFFG", typed("FrozenLake-v1", "desc")
    yield "Field size", b"8x10", typed("Foraging-8x8-2p-2f-coop-v3", "field_size")
    yield "Range", b"(0.7, 2)", typed("Hopper-v5", "healthy_z_range")
    yield "A flag's count", b"2.5M", flag(flags.count)
    yield "A flag's widths", b"[64, 64]", flag(flags.widths)
    yield "A flag's value", b'[1, {"a": 2.5}]', flag(flags.value)
    yield "Spec JSON", (FIXTURES / "spec-v2.json").read_bytes(), specs.from_json

    settings = (FIXTURES / "run-v3" / "settings.json").read_bytes()
    yield "A run's settings", settings, saved("settings.json", lambda path: Plan.read(path.parent))
    agent = FIXTURES / "agent-v1.npz"
    yield "Agent file", agent.read_bytes(), saved("agent", agent_files.read)
    yield "Its note", *zipped("agent", agent, agent_files.NOTE, agent_files.read)
    array = next(name for name in zipfile.ZipFile(agent).namelist() if name.endswith(".npy"))
    yield "One of its arrays", *zipped("agent", agent, array, agent_files.read)

    steps = {"obs": np.ones((4, 2)), "actions": [0, 1, 0, 1], "rewards": np.ones(4)}
    np.savez(archive := io.BytesIO(), **steps, dones=[0, 1, 0, 1])
    yield ".npz", archive.getvalue(), saved("steps.npz", data.load)
    yield "One of its arrays", *zipped("steps.npz", archive, "obs.npy", data.load)
    seen = [recorder.vector([1, 2]), recorder.picture((2, 4, 3), np.zeros((2, 4, 3), np.uint8))]
    action = recorder.new_action([0.5], [1])
    records = [recorder.record(seen, action, 1, done, mask=(0, 1)) for done in (0, 0, 1)]
    demo = recorder.demo(recorder.new_brain(1, [2]), records)
    yield "Unity's .demo", demo, saved("steps.demo", data.load)

    space = spaces.to_space({"a": specs.Box(0, 1, (3,)), "b": (specs.Discrete(3),)})
    frame = wire.encode("SimInitMsg", obsSpace=space, actSpace=space)
    yield "ns-3", frame, lambda x: spaces.from_space(wire.decode("SimInitMsg", x)["obsSpace"])


@contextlib.contextmanager
def capped() -> Iterator[None]:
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


def report() -> None:
    title = f"Damaged inputs, each within {MOST_SECONDS} s and {MOST_BYTES / 2**30:g} GiB"
    heading(title, "Parser", "Read", "Refused", "Faults", "Slowest, s")
    faults = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, sound, read in parsers(Path(folder)):
            read(sound)
            rng, counts, slowest = random.Random(0), [0, 0, 0], 0.0
            end = time.process_time() + SECONDS_A_PARSER
            while sum(counts) < MOST_INPUTS and time.process_time() < end:
                content, start = damaged(sound, rng), time.process_time()
                try:
                    with capped():
                        read(content)
                    counts[0] += 1
                except REFUSALS:
                    counts[1] += 1
                except (Exception, TooSlow) as error:
                    counts[2] += 1
                    faults[name, type(error)] = f"{name}: {error!r:.200} for {content[:200]!r}"
                slowest = max(slowest, time.process_time() - start)
            row(name, *(f"{count:,}" for count in counts), f"{slowest:.2f}")
    if faults:
        raise AssertionError("\n".join(faults.values()))
