"""`Plan`: everything that decides a run's result, as its folder records it."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxenv.core.pytree import parameters
from jaxenv.learn.settings import Settings

PLAN_FILE = "settings.json"
VERSION = 1
MAX_BYTES = 2**20


@dataclasses.dataclass(frozen=True)
class Plan:
    """An env's id and parameters, PPO's settings, and `seeds` consecutive seeds from `seed`."""

    id: str
    params: dict[str, Any]
    settings: Settings
    seed: int = 0
    seeds: int = 1
    x64: bool = dataclasses.field(default_factory=lambda: jax.config.read("jax_enable_x64"))

    def __post_init__(self) -> None:
        for name, kind in {"id": str, "params": dict, "seed": int, "seeds": int}.items():
            if type(getattr(self, name)) is not kind:
                raise ValueError(f"{name} must be a {kind.__name__}, got {getattr(self, name)!r}")
        if not 0 <= self.seed < self.seed + self.seeds <= 2**32:
            raise ValueError(f"seeds must lie below 2**32, got {self.seeds} from {self.seed}")

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def to_json(self) -> str:
        settings = {name: _plain(getattr(self.settings, name)) for name in parameters(Settings)}
        return json.dumps({"version": VERSION, **vars(self), "settings": settings}, indent=2) + "\n"

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / PLAN_FILE
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a run folder: there is no {path}")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_BYTES} bytes")
        try:
            fields = dict(json.loads(path.read_bytes()))
            if (version := fields.pop("version")) != VERSION:
                raise ValueError(f"its version is {version!r}, not {VERSION}; upgrade jaxenv")
            settings = Settings(**fields.pop("settings"))
            return cls(**fields, settings=settings)
        except KeyError as error:
            raise ValueError(f"cannot read {path}: the field {error} is missing") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"cannot read {path}: {error}") from None

    def differences(self, other: Self) -> list[str]:
        """Return a phrase for each value that `other` changes."""

        def values(plan: Self) -> dict[str, Any]:
            fields = json.loads(plan.to_json())
            params = {f"--param {name}": value for name, value in fields.pop("params").items()}
            return fields.pop("settings") | fields | params

        ours, theirs = values(self), values(other)
        return [
            f"{name} was {ours.get(name, 'unset')}, not {theirs.get(name, 'unset')}"
            for name in ours | theirs
            if ours.get(name, ...) != theirs.get(name, ...)
        ]


def _plain(value: Any) -> Any:
    """Return a float32 as the shortest decimal that restores it, such as 0.99."""
    return float(str(value)) if isinstance(value, np.floating) else value
