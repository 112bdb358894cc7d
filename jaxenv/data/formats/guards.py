"""What keeps a bad file from doing harm: a limit on its claims, and errors that name it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

MAX_BYTES = 2**32


class Budget:
    """The bytes that a file's contents may still claim."""

    def __init__(self, max_bytes: int) -> None:
        if not max_bytes > 0:
            raise ValueError(f"max_bytes must be above 0, got {max_bytes}")
        self.max_bytes, self.claimed = max_bytes, 0

    def claim(self, size: int, what: str) -> None:
        self.claimed += size
        if self.claimed > self.max_bytes:
            raise ValueError(
                f"{what} would bring the data to {self.claimed:,} bytes, over the limit of "
                f"{self.max_bytes:,}; if that is right, raise max_bytes"
            )


@contextlib.contextmanager
def blamed_on(path: Path | str) -> Iterator[None]:
    """Turn a reader's failure into a `ValueError` that starts with the file's name.

    The libraries underneath raise almost anything on a damaged file, assertions included.
    """
    try:
        yield
    except (ImportError, MemoryError, PermissionError, Warning):
        raise
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise ValueError(f"{path}: it is damaged or cut short ({cause})") from error
