"""`Plan`: everything that decides a run's result, as its folder records it."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxenv.core.pytree import parameters
from jaxenv.learn.runs.task import Values
from jaxenv.learn.settings import Settings

PLAN_FILE = "settings.json"
VERSION = 2
MAX_BYTES = 2**20

_KINDS = {"id": str, "params": dict, "seed": int, "seeds": int, "x64": bool, "env": dict}


@dataclasses.dataclass(frozen=True)
class Plan:
    """An env's id and parameters, PPO's settings, and `seeds` consecutive seeds from `seed`.

    `params` are those that the user gave, and `env` records all that the env then had. It is empty
    for a simulator outside JAX, and in version 1.
    """

    id: str
    params: dict[str, Any]
    settings: Settings
    seed: int = 0
    seeds: int = 1
    x64: bool = dataclasses.field(default_factory=lambda: jax.config.read("jax_enable_x64"))
    env: Values = dataclasses.field(default_factory=dict)
    version: int = VERSION

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            if type(getattr(self, name)) is not kind:
                raise ValueError(f"{name} must be a {kind.__name__}, got {getattr(self, name)!r}")
        if not 0 <= self.seed < self.seed + self.seeds <= 2**32:
            raise ValueError(f"seeds must lie below 2**32, got {self.seeds} from {self.seed}")

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    def to_json(self) -> str:
        settings = {name: _plain(getattr(self.settings, name)) for name in parameters(Settings)}
        fields = {"version": self.version, **vars(self), "settings": settings}
        text = json.dumps(fields, indent=2) + "\n"
        if len(text) > MAX_BYTES:
            raise ValueError(f"the env's parameters take more than the limit of {MAX_BYTES} bytes")
        return text

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / PLAN_FILE
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a run folder: there is no {path}")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_BYTES} bytes")
        try:
            return cls.from_json(path.read_bytes())
        except KeyError as error:
            raise ValueError(f"cannot read {path}: the field {error} is missing") from None
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"cannot read {path}: {error}") from None

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """Undo `to_json`. A missing field raises `KeyError`, since a default may have changed."""
        fields = dict(json.loads(text))
        if type(version := fields["version"]) is not int or version < 1:
            raise ValueError(f"its version must be a positive whole number, got {version!r}")
        if version > VERSION:
            raise ValueError(f"its version is {version}, and this reads {VERSION}; upgrade jaxenv")
        if version == 1:
            fields.setdefault("env", {})
        settings = dict(fields["settings"])
        missing = _KINDS.keys() - fields.keys() | parameters(Settings).keys() - settings.keys()
        if missing:
            raise KeyError(min(missing))
        fields["settings"] = Settings(**settings)
        return cls(**fields)

    def differences(self, other: Self) -> list[str]:
        """Return a phrase for each value that `other` changes."""

        def values(plan: Self) -> dict[str, Any]:
            fields = json.loads(plan.to_json())
            params = {f"--param {name}": value for name, value in fields.pop("params").items()}
            env = {f"the env's {name}": value for name, value in fields.pop("env").items()}
            return fields.pop("settings") | fields | params | env

        ours, theirs = values(self), values(other)
        return [
            f"{name} was {ours.get(name, 'unset')}, not {theirs.get(name, 'unset')}"
            for name in ours | theirs
            if ours.get(name, ...) != theirs.get(name, ...)
        ]


def _plain(value: Any) -> Any:
    """Return a float32 as the shortest decimal that restores it, such as 0.99."""
    return float(str(value)) if isinstance(value, np.floating) else value
