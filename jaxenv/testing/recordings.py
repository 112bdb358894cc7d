"""Short recorded plays of the built-in tasks, and replaying them on the device at hand.

A recording is a few lanes of a random rollout on a CPU, whose steps the tests compare with the
originals'. The batch is large enough to be given the reset schedule of a real one.
"""

import contextlib
import dataclasses
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxenv.batch.batch import Batch
from jaxenv.batch.policies import random_policy
from jaxenv.batch.rollout import RolloutState, rollout, step_record
from jaxenv.core.registry import make, registered

FOLDER = Path(__file__).with_name("plays")
LANES, STEPS = 256, 48
RECORDED_LANES = [0, 85, 170, 255]

Fields = dict[str, np.ndarray]
"""A trajectory's arrays by path, each with the leading axes `(steps, recorded lanes)`."""


class Mismatch(NamedTuple):
    """The first place at which a replay departs from its recording."""

    id: str
    through: str
    step: int
    lane: int
    field: str
    expected: Any
    found: Any

    def __str__(self) -> str:
        return (
            f"{self.id} through {self.through}: step {self.step}, lane {self.lane}, {self.field} "
            f"should be {self.expected}, but is {self.found}"
        )


@dataclasses.dataclass(frozen=True)
class Recording:
    """A play of one task.

    Attributes:
        id: The task.
        seed: That of the rollout's key.
        max_steps: The time limit. It makes every lane restart, before chaos magnifies rounding.
        tolerance: How far a float may be from its record: by this, plus this share of its size.
        fields: What happened.
        stride: Of each observation, only every so many numbers are kept.
        params: The task's other parameters, where the defaults would leave its rules unplayed.
    """

    id: str
    seed: int
    max_steps: int
    tolerance: float
    fields: Fields
    stride: int = 1
    params: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, id: str) -> Self:
        with np.load(path_of(id)) as archive:
            fields = dict(archive)
        return cls(id, **json.loads(fields.pop("settings").item()), fields=fields)

    def to_bytes(self) -> bytes:
        names = "seed", "max_steps", "tolerance", "stride", "params"
        settings = {name: getattr(self, name) for name in names}
        content = io.BytesIO()
        np.savez_compressed(
            content, settings=json.dumps(settings), allow_pickle=False, **self.fields
        )
        return content.getvalue()

    def thin_out(self, stride: int) -> Self:
        """Return a smaller copy of a whole recording."""
        return dataclasses.replace(self, fields=_thin_out(self.fields, stride), stride=stride)

    def first_mismatch(self, through: str, found: Fields) -> Mismatch | None:
        """Return the earliest whole number that differs, or float that is not close."""
        mismatches, found = [], _thin_out(found, self.stride)
        for name in dict.fromkeys([*self.fields, *found]):
            kinds = [_kind(each.get(name)) for each in (self.fields, found)]
            if kinds[0] != kinds[1]:
                return Mismatch(self.id, through, 0, 0, name, *kinds)
            expected, actual = self.fields[name], found[name]
            if expected.dtype.kind == "f":
                differs = ~np.isclose(actual, expected, rtol=self.tolerance, atol=self.tolerance)
            else:
                differs = actual != expected
            if differs.any():
                at = step, row, *within = tuple(map(int, np.argwhere(differs)[0]))
                if "observation" in name and within:
                    within[-1] *= self.stride
                place = step, RECORDED_LANES[row], f"{name}{within or ''}"
                values = expected[at].item(), actual[at].item()
                mismatches.append(Mismatch(self.id, through, *place, *values))
        return min(mismatches, key=lambda mismatch: mismatch.step, default=None)


class Player:
    """A task's `reset`, `step` and `rollout`, whose compiled programs go when this does."""

    def __init__(self, id: str, max_steps: int, **params: Any) -> None:
        self._batch = Batch(make(id, max_steps=max_steps, **params), LANES)
        policy = random_policy(self._batch)
        self._reset = jax.jit(lambda batch, key: RolloutState(*batch.reset(key)))
        self._step = jax.jit(lambda batch, *arguments: batch.step(*arguments))
        self._rollout = jax.jit(
            lambda batch, key, start: rollout(key, batch, policy, STEPS, start=start)[1]
        )

    def by_rollout(self, seed: int) -> Fields:
        """Play at random in one compiled loop."""
        key = jax.random.key(seed)
        return _fields(self._rollout(self._batch, key, self._reset(self._batch, key)))

    def by_step(
        self, seed: int, recorded: Fields, disturb: Callable[[Any], Any] = lambda state: state
    ) -> Fields:
        """Take the `recorded` actions one call at a time, with the keys that `rollout` uses."""
        key = jax.random.key(seed)
        start = self._reset(self._batch, key)
        state, timestep, records = start.state, jax.device_get(start.timestep), []
        actions = jax.tree.map_with_path(
            lambda path, _: _in_every_lane(recorded[f"action{jax.tree_util.keystr(path)}"]),
            self._batch.spec.action,
        )
        for step, step_key in enumerate(jax.random.split(key, (STEPS, 2))[:, 1]):
            action = jax.tree.map(lambda rows, step=step: rows[step], actions)
            state, after = self._step(self._batch, step_key, disturb(state), action)
            before, timestep = timestep, jax.device_get(after)
            records.append(step_record(before, action, timestep))
        return _fields(jax.tree.map(lambda *rows: np.stack(rows), *records))


def path_of(id: str) -> Path:
    return FOLDER / f"{id.replace('/', '-')}.npz"


def recorded_ids() -> list[str]:
    return [id for id in registered() if path_of(id).exists()]


@contextlib.contextmanager
def as_recorded() -> Iterator[None]:
    """Undo, in this thread, the settings of JAX that would give other draws."""
    keys = jax.default_prng_impl("threefry2x32")
    with keys, jax.threefry_partitionable(True), jax.enable_x64(False):
        yield


def replay(id: str, **params: Any) -> list[Mismatch]:
    """Replay a recording through `step` and `rollout`, with any `params` that change no result."""
    recording = Recording.load(id)
    with as_recorded():
        player = Player(id, recording.max_steps, **recording.params, **params)
        plays = {
            "step": player.by_step(recording.seed, recording.fields),
            "rollout": player.by_rollout(recording.seed),
        }
    return list(filter(None, (recording.first_mismatch(*play) for play in plays.items())))


def _fields(trajectory: Any) -> Fields:
    fields = {
        jax.tree_util.keystr(path)[1:]: np.asarray(array)[:, RECORDED_LANES]
        for path, array in jax.tree.leaves_with_path(trajectory.replace(time=None))
    }
    return fields | {name: _mean_colours(fields[name]) for name in fields if "camera" in name}


def _thin_out(fields: Fields, stride: int) -> Fields:
    seen = (name for name in fields if "observation" in name and fields[name].ndim > 2)
    return fields | {name: fields[name][..., ::stride] for name in seen}


def _mean_colours(pictures: np.ndarray) -> np.ndarray:
    """Return that of each quarter. A pixel is a rounded float, which may be one off elsewhere."""
    halves = np.array_split(pictures, 2, axis=2)
    quarters = [quarter for half in halves for quarter in np.array_split(half, 2, axis=3)]
    return np.stack([each.mean(axis=(2, 3)) for each in quarters], axis=2, dtype=np.float32)


def _in_every_lane(actions: np.ndarray) -> np.ndarray:
    """Give each lane that is not recorded the actions of the next one that is."""
    return actions[:, np.searchsorted(RECORDED_LANES, np.arange(LANES))]


def _kind(array: np.ndarray | None) -> str:
    return "absent" if array is None else f"{array.dtype}{list(array.shape[2:])}"
