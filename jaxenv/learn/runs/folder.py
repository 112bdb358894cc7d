"""`Folder`: the sole right to write a run, and the order of writing that a kill cannot harm."""

import contextlib
import errno
import shutil
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxenv import specs
from jaxenv.core.files import PARTIAL_PREFIX, write_atomically
from jaxenv.learn.contract.arrays import Arrays
from jaxenv.learn.runs import checkpoints, hosts, trackers
from jaxenv.learn.runs.history import METRICS_FILE, as_csv
from jaxenv.learn.runs.plan import PLAN_FILE, Plan
from jaxenv.learn.runs.reading import SPEC_FILE, open_checkpoint
from jaxenv.learn.runs.run import RunWarning
from jaxenv.learn.runs.storage import Files

_LOCK_FILE = ".lock"
# What a file manager leaves in a folder that its user sees as empty.
_CLUTTER = {_LOCK_FILE, ".DS_Store", "Thumbs.db", "desktop.ini"}
# How NFS, Lustre and FUSE mounts say that they have no locks.
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP


class Folder:
    """A run folder that this process holds. Get one from `claimed`.

    Over several hosts, every process makes the same calls, and only the leader writes.
    """

    def __init__(
        self, path: Path, plan: Plan, notes: Files, seconds: float, stored: dict[str, Arrays] | None
    ) -> None:
        self.path, self._plan, self._notes, self._stored = path, plan, notes, stored
        self._seconds, self._saved_at = seconds, time.monotonic()
        self._is_extended = hosts.is_leader() and Plan.read(path).settings != plan.settings

    def checkpoint_is_due(self) -> bool:
        return bool(hosts.from_leader(time.monotonic() - self._saved_at >= self._seconds))

    def load(self) -> dict[str, Arrays] | None:
        """Return the checkpoint from which the run goes on, if it has one."""
        return self._stored

    def save(self, groups: dict[str, Arrays]) -> None:
        """Write a checkpoint. The table follows from it, so it is never read back."""
        if not hosts.is_leader():
            return
        updates = int(groups["rows"]["updates"][-1])
        if updates > checkpoints.newest(self.path):
            if self._is_extended:  # Not before now, when the longer plan is known to work.
                self.write(PLAN_FILE, self._notes[PLAN_FILE])
                self._is_extended = False
            checkpoints.save(self.path, updates, groups, self._notes)
        self.write(METRICS_FILE, as_csv(self._plan, groups))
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
    notes = {PLAN_FILE: plan.to_json().encode(), SPEC_FILE: specs.to_json(spec).encode()}
    if not hosts.is_leader():
        updates = hosts.from_leader(0)
        stored = checkpoints.load(path, updates) if updates else None
        yield Folder(path, plan, notes, checkpoint_seconds, stored)
        return
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file; name a folder")
    _refuse_if_taken(path, resume)
    is_new = not path.exists()
    with _locked(path), contextlib.ExitStack() as held:
        _refuse_if_taken(path, resume)
        for partial in path.glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(partial)

        if not (path / PLAN_FILE).exists():
            held.enter_context(_removed_on_failure(path, is_new))
            write_atomically(path / PLAN_FILE, notes[PLAN_FILE])
        else:
            refuse_changes(path, Plan.read(path), plan)
        updates, stored = 0, None
        if checkpoints.newest(path):
            checkpoint, _ = open_checkpoint(path, plan, spec)
            updates, stored = checkpoint.updates, checkpoint.groups
            for damaged in checkpoint.damaged:
                checkpoints.set_aside(path, damaged)
            notes[SPEC_FILE] = (path / SPEC_FILE).read_bytes()
        else:
            write_atomically(path / SPEC_FILE, notes[SPEC_FILE], overwrite=True)
        hosts.from_leader(updates)
        yield Folder(path, plan, notes, checkpoint_seconds, stored)


def refuse_changes(path: Path, stored: Plan, plan: Plan) -> None:
    if changed := stored.differences(plan):
        raise ValueError(f"cannot resume {path} with other settings: {'; '.join(changed)}")


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    # A lock that is just a file's existence would outlive a killed job, and bar its resumption.
    lock = filelock.FileLock(path / _LOCK_FILE, timeout=0, fallback_to_soft=False)
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(lock)
        except filelock.Timeout:
            raise OSError(f"{path} is in use by another process") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            message = f"the file system of {path} has no locks, so start no second run there"
            warnings.warn(message, RunWarning, stacklevel=1)
        yield


@contextlib.contextmanager
def _removed_on_failure(path: Path, is_new: bool) -> Iterator[None]:
    """Leave nothing of a run that fails before it saves, so that other settings can be tried."""
    try:
        yield
    except Exception:
        if not checkpoints.newest(path):
            with contextlib.suppress(OSError):
                for name in SPEC_FILE, PLAN_FILE, _LOCK_FILE:
                    (path / name).unlink(missing_ok=True)
                for logs in trackers.FOLDERS:
                    shutil.rmtree(path / logs, ignore_errors=True)
                for empty in path.glob(checkpoints.FOLDER):
                    empty.rmdir()
                if is_new:
                    path.rmdir()
        raise


def _refuse_if_taken(path: Path, resume: bool) -> None:
    if (path / PLAN_FILE).exists():
        if not resume:
            raise FileExistsError(f"{path} holds a run; pass --resume, or choose another --out")
    elif any(path.glob(f"*/{PLAN_FILE}")):
        raise FileExistsError(
            f"{path} holds other runs; to resume a sweep of static fields, repeat its flags, and "
            "otherwise choose another --out"
        )
    elif _contents(path):
        raise FileExistsError(f"{path} is not empty, and holds no run; choose another --out")


def refuse_if_taken_for_parts(path: Path, resume: bool) -> None:
    """Raise unless `path` may hold a folder for each program of a sweep."""
    if (path / PLAN_FILE).exists() or path.is_file():
        raise FileExistsError(f"{path} is taken, by a run or a file; choose another --out")
    if _contents(path) and not resume:
        raise FileExistsError(f"{path} is not empty; pass --resume, or choose another --out")


def _contents(path: Path) -> list[Path]:
    visible = (each for each in path.glob("*") if not each.name.startswith(PARTIAL_PREFIX))
    return [each for each in visible if each.name not in _CLUTTER]
