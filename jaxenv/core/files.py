"""Writing a file whole or not at all."""

import os
import tempfile
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-"


def check_writable(path: PathLike, overwrite: bool) -> None:
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file")
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it")


def write_atomically(path: PathLike, content: bytes, *, overwrite: bool = False) -> None:
    path = Path(path)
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
