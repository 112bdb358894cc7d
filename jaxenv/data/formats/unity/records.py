"""The records of one .demo file, as stored: nothing is lined up yet."""

import io
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxenv import specs
from jaxenv.data.formats.guards import Budget, blamed_on
from jaxenv.data.formats.unity.messages import read_framed
from jaxenv.data.formats.unity.sensors import Sensor
from jaxenv.specs.trees import leaves

_HEADER_BYTES = 33
_CONTINUOUS = 1
_SMALLEST_RECORD_BYTES = 5


class NoRecords(ValueError):
    """The recording is empty."""


class Records(NamedTuple):
    """Arrays with a row for each record. The reward and the flags were earned on arriving there."""

    spec: specs.EnvSpec
    observations: tuple[np.ndarray, ...]
    actions: np.ndarray
    """The continuous values and then the choices; zeros where not `has_action`."""
    has_action: np.ndarray
    forbidden: np.ndarray | None
    """Every branch's mask joined, in Unity's polarity; `None` if no record has one."""
    rewards: np.ndarray
    group_rewards: np.ndarray
    done: np.ndarray
    interrupted: np.ndarray
    agent_ids: np.ndarray
    has_trailer: bool
    """Whether the file ends in a copy of its header, as those written by Unity itself do."""
    has_new_fields: bool


def read(path: Path, budget: Budget, channels: str | None, wanted: specs.EnvSpec | None) -> Records:
    budget.claim(path.stat().st_size, "the file")
    content = path.read_bytes()
    stream = io.BytesIO(content)
    count, header = _read_header(content, stream)
    brain = read_framed("Brain", stream, "the description of the actions")
    continuous, branches = _action_sizes(brain)
    if continuous < 0 or min(branches, default=1) < 1:
        raise ValueError(f"it declares {continuous} continuous actions and branches of {branches}")

    first_record = stream.tell()
    first = _first_observations(stream)
    sensors, hints = [], dict(enumerate(leaves(wanted.observation) if wanted else ()))
    for i, observation in enumerate(first):
        with blamed_on(f"record 0, observation {i}"):
            sensors.append(Sensor(observation, channels, hints.get(i)))
    spec = specs.EnvSpec(tuple(s.spec for s in sensors), specs.hybrid(continuous, branches))

    def table(what: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        budget.claim(count * math.prod(shape) * np.dtype(dtype).itemsize, what)
        return np.zeros((count, *shape), dtype)

    records = Records(
        spec=spec,
        observations=tuple(table("observations", s.spec.shape, s.spec.dtype) for s in sensors),
        actions=table("actions", (continuous + len(branches),), np.float64),
        has_action=table("actions", (), bool),
        forbidden=None,
        rewards=table("rewards", (), np.float32),
        group_rewards=table("rewards", (), np.float32),
        done=table("flags", (), bool),
        interrupted=table("flags", (), bool),
        agent_ids=table("agent ids", (), np.int32),
        has_trailer=False,
        has_new_fields=brain.HasField("action_spec") or any(o.dimension_properties for o in first),
    )
    stream.seek(first_record)
    forbidden = None
    for row in range(count):
        pair = read_framed("Pair", stream, f"record {row} of {count}")
        with blamed_on(f"record {row}"):
            _store_report(records, row, pair.agent_info, sensors)
            _store_action(records, row, pair.action_info, continuous)
        # A mask of any other length, usually 0, allows everything.
        if branches and len(pair.agent_info.action_mask) == sum(branches):
            if forbidden is None:
                forbidden = table("action masks", (sum(branches),), bool)
            forbidden[row] = pair.agent_info.action_mask[:]

    trailer = stream.read()
    if trailer and trailer != header:
        raise ValueError(
            f"the {len(trailer)} bytes after its {count} records are not the copy of the header "
            "that Unity ends with, so it is damaged or cut short"
        )
    return records._replace(forbidden=forbidden, has_trailer=bool(trailer))


def _read_header(content: bytes, stream: io.BytesIO) -> tuple[int, bytes]:
    """Return the number of records and the header's bytes, and move on to what follows it."""
    if not content:
        raise NoRecords("the file is empty")
    if len(content) < _HEADER_BYTES or content[0] >= _HEADER_BYTES:
        raise ValueError("it does not start with the header of a Unity demonstration")
    meta = read_framed("Meta", stream, "the header")
    if meta.api_version not in (0, 1):
        raise ValueError(f"it has api_version {meta.api_version}, and only 0 and 1 are read")
    if meta.number_steps < 1:
        raise NoRecords("its header counts no records; did the recording stop cleanly?")
    if meta.number_steps * _SMALLEST_RECORD_BYTES > len(content):
        raise ValueError(
            f"its header claims {meta.number_steps:,} records, "
            f"but it is cut short at {len(content):,} bytes"
        )
    stream.seek(_HEADER_BYTES)
    return meta.number_steps, content[1 : 1 + content[0]]


def _first_observations(stream: io.BytesIO) -> Any:
    start, complaint = stream.tell(), "record 0 has no observations"
    try:
        if observations := read_framed("Pair", stream, "record 0").agent_info.observations:
            return observations
        complaint += ", as in files from before November 2019, which are not read"
    except ValueError as error:
        complaint = str(error)
    stream.seek(start)
    if read_framed("BareInfo", stream, "record 0").ListFields():
        complaint = "it is in the old format, from before November 2019; record it again"
    raise ValueError(complaint)


def _action_sizes(brain: Any) -> tuple[int, tuple[int, ...]]:
    new, old = brain.action_spec, tuple(brain.vector_action_size)
    if new.num_continuous_actions or new.num_discrete_actions:
        if new.num_discrete_actions != len(new.discrete_branch_sizes):
            raise ValueError(
                f"it declares {new.num_discrete_actions} branches, "
                f"but the sizes {new.discrete_branch_sizes}"
            )
        return new.num_continuous_actions, tuple(new.discrete_branch_sizes)
    if not old:
        raise ValueError("it declares no actions")
    return (old[0], ()) if brain.vector_action_space_type == _CONTINUOUS else (0, old)


def _store_report(records: Records, row: int, info: Any, sensors: list[Sensor]) -> None:
    if len(info.observations) != len(sensors):
        raise ValueError(f"expected {len(sensors)} observations, got {len(info.observations)}")
    for i, observation in enumerate(info.observations):
        with blamed_on(f"observation {i}"):
            records.observations[i][row] = sensors[i].decode(observation)
    if not math.isfinite(info.reward):
        raise ValueError(f"its reward is {info.reward}")
    records.rewards[row], records.agent_ids[row] = info.reward, info.id
    records.group_rewards[row] = info.group_reward
    records.done[row], records.interrupted[row] = info.done, info.done and info.max_step_reached


def _store_action(records: Records, row: int, action: Any, continuous: int) -> None:
    steering, choices = action.continuous_actions[:], action.discrete_actions[:]
    if not (steering or choices):
        steering, choices = action.vector_actions[:continuous], action.vector_actions[continuous:]
    if not (steering or choices):
        return
    expected = continuous, records.actions.shape[1] - continuous
    if (found := (len(steering), len(choices))) != expected:
        raise ValueError(f"expected {expected} continuous and discrete actions, got {found}")
    if not all(map(math.isfinite, steering)) or not all(float(c).is_integer() for c in choices):
        raise ValueError(f"its action is not valid: {steering + choices}")
    records.actions[row], records.has_action[row] = steering + choices, True
