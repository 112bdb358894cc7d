"""`Folder`: the sole right to write a run, and the order of writing that a kill cannot harm."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxenv import specs
from jaxenv.core.files import PARTIAL_PREFIX, write_atomically
from jaxenv.learn.runs import checkpoints, hosts
from jaxenv.learn.runs.checkpoints import Arrays
from jaxenv.learn.runs.metrics import METRICS_FILE, as_csv
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.run import SPEC_FILE, trained_spec

_LOCK_FILE = ".lock"
# What a file manager leaves in a folder that its user sees as empty.
_CLUTTER = {_LOCK_FILE, ".DS_Store", "Thumbs.db", "desktop.ini"}


class Folder:
    """A run folder that this process holds. Get one from `claimed`.

    Over several hosts, every process makes the same calls, and only the leader writes.
    """

    def __init__(self, path: Path, plan: Plan, checkpoint_seconds: float) -> None:
        self.path, self._plan, self._seconds = path, plan, checkpoint_seconds
        self._saved_at = time.monotonic()

    def checkpoint_is_due(self) -> bool:
        return bool(hosts.leaders(time.monotonic() - self._saved_at >= self._seconds))

    def load(self) -> dict[str, Arrays] | None:
        updates = hosts.leaders(checkpoints.newest(self.path))
        return checkpoints.load(self.path, updates) if updates else None

    def save(self, groups: dict[str, Arrays]) -> None:
        """Write a checkpoint. The table follows from it, so it is never read back."""
        if not hosts.is_leader():
            return
        updates = len(groups["metrics"]["episodes"])
        if updates > checkpoints.newest(self.path):
            checkpoints.save(self.path, updates, groups)
        self.write(METRICS_FILE, as_csv(self._plan, groups["metrics"]))
        self._saved_at = time.monotonic()

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content, overwrite=True)


@contextlib.contextmanager
def claimed(
    path: Path, plan: Plan, spec: specs.EnvSpec, *, resume: bool, checkpoint_seconds: float
) -> Iterator[Folder]:
    """Hold an empty folder or, with `resume`, one that has a run of the same plan and spec."""
    if not checkpoint_seconds >= 0:
        raise ValueError(f"checkpoints must be at least 0 seconds apart, got {checkpoint_seconds}")
    if not hosts.is_leader():
        yield Folder(path, plan, checkpoint_seconds)
        return
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file; name a folder")
    _refuse_if_taken(path, resume)
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(path / _LOCK_FILE, timeout=0))
        except filelock.Timeout:
            raise OSError(f"{path} is in use by another process") from None
        _refuse_if_taken(path, resume)
        for partial in path.glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(partial)

        folder = Folder(path, plan, checkpoint_seconds)
        if not (path / PLAN_FILE).exists():
            folder.write(PLAN_FILE, plan.to_json().encode())
        elif changed := Plan.read(path).differences(plan):
            raise ValueError(f"cannot resume {path} with other settings: {'; '.join(changed)}")
        if checkpoints.newest(path):
            trained_spec(path, spec)
        else:
            folder.write(SPEC_FILE, specs.to_json(spec).encode())
        yield folder


def _refuse_if_taken(path: Path, resume: bool) -> None:
    if (path / PLAN_FILE).exists():
        if not resume:
            raise FileExistsError(f"{path} holds a run; pass --resume, or choose another --out")
    elif any(
        e.name not in _CLUTTER and not e.name.startswith(PARTIAL_PREFIX) for e in path.glob("*")
    ):
        raise FileExistsError(f"{path} is not empty, and holds no run; choose another --out")
