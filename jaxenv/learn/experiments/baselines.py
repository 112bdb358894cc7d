"""The scores and curves of the manual's baselines, which the package holds as small files."""

import dataclasses
import json
from importlib import resources
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxenv.learn.archive import Arrays
from jaxenv.learn.experiments.config import RunConfig
from jaxenv.learn.settings import Values

FOLDER = resources.files("jaxenv.learn") / "baselines"


@dataclasses.dataclass(frozen=True, eq=False)
class Baseline:
    """As much of a `Run` as `compare` reads."""

    name: str
    seeds: list[int]
    row_steps: np.ndarray
    metrics: Arrays
    score: dict[str, Any]
    _config: RunConfig
    values: Values = dataclasses.field(default_factory=dict)
    diverged: dict[int, int] = dataclasses.field(default_factory=dict)
    folder: Path | None = None

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        seeds = stored["seeds"]
        curves = np.array([each["curve"] for each in seeds.values()], float).T
        return cls(
            stored["name"],
            seeds=[int(seed) for seed in seeds],
            row_steps=np.array(stored["row_steps"]),
            metrics={"mean_return": curves, "episodes": np.isfinite(curves).astype(int)},
            score={"seed_returns": [each["score"] for each in seeds.values()]},
            _config=RunConfig(**stored["config"]),
        )

    @property
    def steps(self) -> int:
        return int(self.row_steps[-1])


def read_baselines() -> list[Baseline]:
    paths = sorted(FOLDER.iterdir(), key=lambda path: path.name)
    return [Baseline.from_json(path.read_text()) for path in paths if path.name.endswith(".json")]
