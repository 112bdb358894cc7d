"""`Plan`: everything that decides a run's result, as its folder records it."""

import dataclasses
import itertools
import json
import re
import zlib
from pathlib import Path
from typing import Any, Self

import jax

from jaxenv.learn import old_runs
from jaxenv.learn.contract.recipes import Recipe
from jaxenv.learn.contract.records import Values

PLAN_FILE = "settings.json"
VERSION = 3
MAX_BYTES = 2**20
MOST_VARIANTS = 4096
OF_ENV = "env."

_KINDS = {"id": str, "params": dict, "seed": int, "seeds": int, "x64": bool, "env": dict}
_KINDS |= {"algorithm": str, "settings": dict, "sweep": dict, "swept": dict}


@dataclasses.dataclass(frozen=True)
class Plan:
    """An env, an algorithm, and `seeds` consecutive seeds from `seed` for each variant.

    Attributes:
        params: The env's parameters that the user gave.
        env: All that the env then had. It is empty for a simulator outside JAX, and in version 1.
        sweep: The values of each leaf that varies. Every combination of them is a variant.
        swept: The values that set this plan apart from the others of a sweep over static fields.
    """

    id: str
    params: dict[str, Any]
    algorithm: str
    settings: dict[str, Any]
    seed: int = 0
    seeds: int = 1
    x64: bool = dataclasses.field(default_factory=lambda: jax.config.read("jax_enable_x64"))
    env: Values = dataclasses.field(default_factory=dict)
    sweep: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    swept: dict[str, Any] = dataclasses.field(default_factory=dict)
    version: int = VERSION

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            if type(getattr(self, name)) is not kind:
                raise ValueError(f"{name} must be a {kind.__name__}, got {getattr(self, name)!r}")
        if not 0 <= self.seed < self.seed + self.seeds <= 2**32:
            raise ValueError(f"seeds must lie below 2**32, got {self.seeds} from {self.seed}")
        for name in "steps", "lanes", "rollout_steps":
            if type(size := self.settings[name]) is not int or size < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, got {size!r}")
        combinations(self.sweep)

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.algorithm, self.settings)

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def variants(self) -> list[dict[str, Any]]:
        return combinations(self.sweep)

    @property
    def members(self) -> list[tuple[dict[str, Any], int]]:
        """The variant and the seed of each place along the first axis of a run's arrays."""
        return list(itertools.product(self.variants, self.each_seed))

    @property
    def steps_per_update(self) -> int:
        return self.settings["lanes"] * self.settings["rollout_steps"]

    def places(self, variant: int) -> slice:
        return slice(variant * self.seeds, (variant + 1) * self.seeds)

    def to_json(self) -> str:
        text = json.dumps({"version": self.version, **vars(self)}, indent=2) + "\n"
        if len(text) > MAX_BYTES:
            raise ValueError(f"the settings take more than the limit of {MAX_BYTES} bytes")
        return text

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / PLAN_FILE
        if not path.is_file():
            inner = [each.parent.name for each in sorted(folder.glob(f"*/{PLAN_FILE}"))]
            hint = f"; it holds runs, such as {folder / inner[0]}" if inner else ""
            raise FileNotFoundError(f"{folder} is not a run folder: there is no {path}{hint}")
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
        if version < 3:
            fields = old_runs.upgraded_plan(fields)
        if missing := _KINDS.keys() - fields.keys():
            raise KeyError(min(missing))
        return cls(**fields)

    def differences(self, other: Self) -> list[str]:
        """Return a phrase for each value that `other` changes. More steps only extend a run."""

        def values(plan: Self) -> dict[str, Any]:
            fields = json.loads(plan.to_json()) | {"algorithm": plan.recipe.name}
            params = {f"--param {name}": value for name, value in fields.pop("params").items()}
            env = {f"the env's {name}": value for name, value in fields.pop("env").items()}
            fields["sweep"] = list(fields["sweep"].items())  # Its order is that of the arrays.
            return fields.pop("settings") | fields | params | env

        ours, theirs = values(self), values(other)
        if ours["algorithm"] != theirs["algorithm"]:
            return [f"the algorithm was {ours['algorithm']}, not {theirs['algorithm']}"]
        ours["steps"] = max(ours["steps"], theirs["steps"])
        return [
            f"{name} was {ours.get(name, 'unset')}, not {theirs.get(name, 'unset')}"
            for name in ours | theirs
            if ours.get(name, ...) != theirs.get(name, ...)
        ]


def combinations(sweep: dict[str, list[Any]]) -> list[dict[str, Any]]:
    count = 1
    for name, values in sweep.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"the sweep of {name} needs a list of values, got {values!r}")
        if (count := count * len(values)) > MOST_VARIANTS:
            raise ValueError(f"the sweep has more than the limit of {MOST_VARIANTS} combinations")
    return [dict(zip(sweep, each, strict=True)) for each in itertools.product(*sweep.values())]


def settings_and_params(
    values: dict[str, Any], settings: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return those of a variant's values that are an algorithm's `settings`, and the env's."""
    own = {name: value for name, value in values.items() if name in settings}
    return own, {name.removeprefix(OF_ENV): values[name] for name in values if name not in own}


def label(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={_text(value)}" for name, value in values.items())


def file_name(values: dict[str, Any]) -> str:
    """Return a folder's name that is safe anywhere, and that no other values share."""
    name = ",".join(label({name: value}) for name, value in values.items())
    safe = re.sub(r"[^a-z0-9_.,=+-]+", "-", name.lower())[:100].rstrip(".-")
    return name if safe == name else f"{safe}-{zlib.crc32(name.encode()):08x}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
