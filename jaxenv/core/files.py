"""Telling a path from a URL, and writing a file whole or not at all."""

import os
import re
import tempfile
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-"
# A `Path` has already merged the two slashes. A single letter is a drive of Windows.
_URL = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]+:[/\\]")


def local_path(path: PathLike) -> Path:
    """Return `path` with any `~` expanded. A URL would be taken for a folder, so it is refused."""
    if _URL.match(os.fspath(path)):
        raise ValueError(
            f"{path} is a URL, and only local paths work; mount the storage, or copy the files"
        )
    return Path(os.path.expanduser(path))


def check_writable(path: PathLike, overwrite: bool) -> None:
    path = local_path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it")


def write_atomically(path: PathLike, content: bytes, *, overwrite: bool = False) -> None:
    path = local_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder rather than a temporary file, whose permissions would shut out other users.
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as folder:
        partial = Path(folder) / path.name
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        check_writable(path, overwrite)
        partial.replace(path)
