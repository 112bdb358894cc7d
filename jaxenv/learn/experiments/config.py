"""`RunConfig`, which is all that decides a run's result, and `resolve`, which makes one."""

import dataclasses
import itertools
import json
import operator
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxenv.batch.host import HostBatch
from jaxenv.core.env import Env
from jaxenv.core.errors import describe_unknown
from jaxenv.core.params import is_static
from jaxenv.core.struct import parameters
from jaxenv.core.wrapper import layers
from jaxenv.learn.algorithm import Algorithm
from jaxenv.learn.algorithms import DEFAULT, PRESETS, choose_fast, find_algorithm, preset
from jaxenv.learn.experiments import env_config, migrations
from jaxenv.learn.settings import (
    AlgorithmConfig,
    Values,
    settings_of,
    suggest_setting,
    to_json_value,
)
from jaxenv.learn.training import Task

CONFIG_FILE = "settings.json"
VERSION = 4
MAX_BYTES = 2**20
MAX_VARIANTS = 4096

_OF_ENV, _OF_ALGORITHM = "env.", "algorithm."
_KINDS = {"id": str, "params": dict, "seed": int, "seeds": int, "x64": bool, "env": dict}
_KINDS |= {"algorithm": str, "settings": dict, "sweep": dict, "swept": dict, "start": str}


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """An env, an algorithm, and `seeds` consecutive seeds from `seed` for each variant.

    Each seed of each variant is a member, and a run's arrays have a first axis of members.

    Attributes:
        params: The env's parameters that the user gave.
        env: All that the env then had. It is empty for a simulator outside JAX, and in version 1.
        sweep: The values of each leaf that varies. Every combination of them is a variant.
        swept: The values that set this run apart from the others of a sweep over static fields.
        start: The run that it began from, if any.
    """

    id: str
    params: Values
    algorithm: str
    settings: Values
    seed: int = 0
    seeds: int = 1
    x64: bool = False
    env: Values = dataclasses.field(default_factory=dict)
    sweep: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    swept: Values = dataclasses.field(default_factory=dict)
    start: str = ""

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            if type(getattr(self, name)) is not kind:
                raise ValueError(f"{name} must be a {kind.__name__}, got {getattr(self, name)!r}")
        if not 0 <= self.seed < self.seed + self.seeds <= 2**32:
            raise ValueError(f"seeds must lie below 2**32, got {self.seeds} from {self.seed}")
        for name in "steps", "lanes", "rollout_steps":
            if type(size := self.settings[name]) is not int or size < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, got {size!r}")
        _combinations(self.sweep)

    @property
    def algorithm_config(self) -> AlgorithmConfig:
        return AlgorithmConfig(self.algorithm, self.settings)

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def variants(self) -> list[Values]:
        return _combinations(self.sweep)

    @property
    def members(self) -> list[tuple[Values, int]]:
        """Each member's variant and seed."""
        return list(itertools.product(self.variants, self.each_seed))

    @property
    def member_count(self) -> int:
        return len(self.variants) * self.seeds

    @property
    def steps_per_update(self) -> int:
        return self.settings["lanes"] * self.settings["rollout_steps"]

    def members_of(self, variant: int) -> slice:
        return slice(variant * self.seeds, (variant + 1) * self.seeds)

    def split(self, values: Values) -> tuple[Values, Values]:
        """Return those of a variant's values that are the algorithm's settings, and the env's."""
        return _split(values, self.settings)

    def find_variant(self, values: Values) -> int:
        """Return the number of the one variant that has these values."""
        for name in values.keys() - (known := (self.sweep | self.swept).keys()):
            message = describe_unknown("swept name", name, known)
            raise ValueError(message if known else "this run has no sweep")
        wanted = {name: to_json_value(value) for name, value in values.items()}
        variants = [self.swept | variant for variant in self.variants]
        found = [index for index, each in enumerate(variants) if each | wanted == each]
        if len(found) != 1:
            raise ValueError(
                f"this run sweeps {label(self.sweep | self.swept)}; choose one of each, with "
                "values={NAME: VALUE} or --swept NAME=VALUE"
            )
        return found[0]

    def to_json(self) -> str:
        text = json.dumps({"version": VERSION, **vars(self)}, indent=2) + "\n"
        if len(text) > MAX_BYTES:
            raise ValueError(f"the settings take more than the limit of {MAX_BYTES} bytes")
        return text

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """Undo `to_json`. A missing field raises `KeyError`, since a default may have changed."""
        fields = dict(json.loads(text))
        if type(version := fields.pop("version")) is not int or version < 1:
            raise ValueError(f"its version must be a positive whole number, got {version!r}")
        if version > VERSION:
            raise ValueError(f"its version is {version}, and this reads {VERSION}; upgrade jaxenv")
        fields = migrations.upgrade_config(version, fields)
        if missing := _KINDS.keys() - fields.keys():
            raise KeyError(min(missing))
        return cls(**fields)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / CONFIG_FILE
        if not path.is_file():
            inner = [each.parent.name for each in sorted(folder.glob(f"*/{CONFIG_FILE}"))]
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

    def differences(self, other: Self) -> list[str]:
        """Return a phrase for each value that `other` changes. More steps only extend a run."""

        def flatten(config: Self) -> Values:
            fields = json.loads(config.to_json()) | {"algorithm": config.algorithm_config.name}
            params = {f"--param {name}": value for name, value in fields.pop("params").items()}
            env = {f"the env's {name}": value for name, value in fields.pop("env").items()}
            fields["sweep"] = list(fields["sweep"].items())  # Its order is that of the arrays.
            # A class may since have gained a setting that is off by default.
            settings = {name: x for name, x in fields.pop("settings").items() if x is not None}
            return settings | fields | params | env

        ours, theirs = flatten(self), flatten(other)
        if ours["algorithm"] != theirs["algorithm"]:
            return [f"the algorithm was {ours['algorithm']}, not {theirs['algorithm']}"]
        later = {name: x for name, x in migrations.LATER_SETTINGS.items() if name in ours | theirs}
        ours, theirs = later | ours, later | theirs
        ours["steps"] = max(ours["steps"], theirs["steps"])
        return [
            f"{name} was {ours.get(name, 'unset')}, not {theirs.get(name, 'unset')}"
            for name in ours | theirs
            if ours.get(name, ...) != theirs.get(name, ...)
        ]

    def refuse_changes(self, other: Self, folder: Path) -> None:
        if changes := self.differences(other):
            raise ValueError(
                f"cannot resume {folder} with other settings: {'; '.join(changes)}. To go on from "
                "it with those, use it as the start of a new run"
            )


class Job(NamedTuple):
    """One program's work: its config, its env unless an id makes that, and its folder if any."""

    config: RunConfig
    env: Task | None
    algorithm: Algorithm
    out: Path | None


def resolve(
    env: str | Task,
    algorithm: Any,
    sweep: dict[str, Iterable[Any]],
    *,
    preset: str,
    params: Any,
    settings: Any,
    seed: Any,
    seeds: Any,
    start: str | None,
    out: Path | None,
    resume: bool,
) -> list[Job]:
    """Return a job for each combination of static values. `None` leaves a choice to a default.

    The defaults are the task's preset or, on resuming, what the folder holds.
    """
    params, settings = dict(params or {}), dict(settings or {})
    if preset not in PRESETS:
        raise ValueError(describe_unknown("preset", preset, PRESETS))
    if preset == "fast":
        id = env if isinstance(env, str) else env_config.identify(env)[0]
        algorithm, fast = choose_fast(id, algorithm)
        varied = {name.removeprefix(_OF_ALGORITHM) for name in sweep}
        settings = {name: value for name, value in fast.items() if name not in varied} | settings
    numbers = {"seed": seed, "seeds": seeds}
    asked: Values = {name: operator.index(x) for name, x in numbers.items() if x is not None}
    asked |= {} if start is None else {"start": start}
    if not sweep:
        stored = read_stored_config(out) if resume else None
        return [_resolve_job(env, algorithm, params, settings, asked, out, stored)]

    begun = _find_begun(out) if resume else None
    found = find_algorithm(algorithm or (begun.algorithm if begun else DEFAULT))
    fields = settings_of(found if isinstance(found, type) else type(found))
    leaves, statics = _split_sweep(sweep, env, params, fields, settings)
    jobs = []
    for swept in _combinations(statics):
        folder, (own_settings, own_params) = out and out / file_name(swept), _split(swept, fields)
        stored = read_stored_config(folder) if resume else None
        # A part that never began must get the settings of those that did, and not the preset's.
        base = stored or (begun and dataclasses.replace(begun, env={}))
        own = (
            params | own_params,
            settings | own_settings,
            asked | {"sweep": leaves, "swept": swept},
        )
        jobs.append(_resolve_job(env, algorithm, *own, folder, base, is_begun=stored is not None))
    return jobs


def read_stored_config(out: Path | None) -> RunConfig | None:
    return RunConfig.read(out) if out is not None and (out / CONFIG_FILE).exists() else None


def label(values: Values) -> str:
    return " ".join(f"{name}={to_text(value)}" for name, value in values.items())


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def file_name(values: Values) -> str:
    """Return a folder's name that is safe anywhere, and that no other values share."""
    name = ",".join(label({name: value}) for name, value in values.items())
    safe = re.sub(r"[^a-z0-9_.,=+-]+", "-", name.lower())[:100].rstrip(".-")
    return name if safe == name else f"{safe}-{zlib.crc32(name.encode()):08x}"


def _resolve_job(
    env: str | Task,
    given: Any,
    params: Values,
    settings: Values,
    asked: Values,
    out: Path | None,
    base: RunConfig | None,
    is_begun: bool = True,
) -> Job:
    if isinstance(env, str):
        id, task, params = env, None, (base.params if base else {}) | params
    else:
        task = env_config.vary(env, params)
        # If there is a record, that decides whether this is the same env.
        id, params = (base.id, base.params) if base and base.env else env_config.identify(task)
    algorithm, stored_as = _resolve_algorithm(id, given, settings, base)
    config = dataclasses.replace(
        base or RunConfig(id, {}, stored_as.source, stored_as.settings),
        id=id,
        params=env_config.params_to_json(params),
        algorithm=stored_as.source,
        settings=stored_as.settings,
        x64=jax.config.read("jax_enable_x64"),
        **asked,
    )
    is_resumed = base is not None and is_begun
    if not is_resumed or (task is not None and config.env):
        config = dataclasses.replace(config, env=env_config.record_task(id, config.params, task))
    if base and out and is_resumed:
        base.refuse_changes(config, out)
    return Job(config, task, algorithm, out)


def _resolve_algorithm(
    id: str, given: Any, changes: Values, base: RunConfig | None
) -> tuple[Algorithm, AlgorithmConfig]:
    if base and given is None:
        algorithm = base.algorithm_config.build(Algorithm, changes=changes)
        return algorithm, AlgorithmConfig.of(algorithm, base.algorithm)
    found = find_algorithm(DEFAULT if given is None else given)
    # A name may be that of an instance, which its class's own address would not find again.
    source = given.strip() if isinstance(given, str) and ":" in given else None
    name = AlgorithmConfig(source, {}).name if source else getattr(found, "__name__", None)
    if base and name == base.algorithm_config.name:
        algorithm = base.algorithm_config.build(Algorithm, found, changes)
    else:
        algorithm = preset(id, found, **changes)
    return algorithm, AlgorithmConfig.of(algorithm, source)


def _find_begun(out: Path | None) -> RunConfig | None:
    """Return the config of a sweep's one folder, or of the first of its folders."""
    inner = sorted(out.glob(f"*/{CONFIG_FILE}")) if out else []
    return read_stored_config(out) or (RunConfig.read(inner[0].parent) if inner else None)


def _split_sweep(
    values: dict[str, Iterable[Any]],
    env: Any,
    params: Values,
    fields: dict[str, dataclasses.Field[Any]],
    taken: Iterable[str],
) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """Return the values that can share a program, and the others. `taken` are already set."""
    is_hosted = isinstance(env, HostBatch) or env_config.is_simulated(env)
    first = None if is_hosted else env_config.vary(env, params)
    sweep: dict[str, list[Any]] = {}
    for given, each in values.items():
        name = _canonical_name(given, first if isinstance(first, Env) else None, fields)
        if name in sweep or name in taken or _split({name: 0}, fields)[1].keys() & params:
            raise ValueError(f"{given} is both swept and set, or swept twice; choose one")
        sweep[name] = _list_values(name, each)
    _combinations(sweep)

    def form(name: str, value: Any) -> Any:
        if not (changes := _split({name: value}, fields)[1]):
            return np.shape(value)
        return jax.tree.flatten(jax.tree.map(np.shape, env_config.vary(env, params | changes)))

    def needs_programs(name: str) -> bool:
        if is_hosted or (name in fields and is_static(fields[name])):
            return True
        one, *others = (form(name, value) for value in sweep[name])
        return any(other != one for other in others)

    statics = {name: sweep[name] for name in sweep if needs_programs(name)}
    return {name: each for name, each in sweep.items() if name not in statics}, statics


def _canonical_name(name: str, env: Env | None, settings: dict[str, Any]) -> str:
    """Return a setting's bare name, and an env parameter's unless that could be misread."""
    if name.startswith(_OF_ALGORITHM):
        if (bare := name.removeprefix(_OF_ALGORITHM)) not in settings:
            raise ValueError(suggest_setting("setting", bare, settings))
        return bare
    if name.startswith(_OF_ENV):
        bare = name.removeprefix(_OF_ENV)
        return name if bare in settings or bare.startswith(_OF_ENV) else bare
    of_env = [each for layer in (layers(env) if env else []) for each in parameters(type(layer))]
    if name in settings and name in of_env:
        raise ValueError(f"{name} is ambiguous; write {_OF_ALGORITHM}{name} or {_OF_ENV}{name}")
    if env and name not in settings and name.partition(".")[0] not in [*of_env, "self"]:
        message = suggest_setting("setting or env parameter", name, [*settings, *of_env])
        raise ValueError(f"{message} (an option of the env's factory is {_OF_ENV}{name})")
    return name


def _list_values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        raise TypeError(f"the sweep of {name} needs a list of values, got {values!r}")
    listed = [to_json_value(value) for value in values]
    if any(isinstance(value, dict) for value in listed):
        raise TypeError(f"the sweep of {name} takes numbers, flags, text and short lists of those")
    if len({json.dumps(value) for value in listed}) < len(listed):
        raise ValueError(f"the sweep of {name} repeats a value: {listed}")
    return listed


def _combinations(sweep: dict[str, list[Any]]) -> list[Values]:
    count = 1
    for name, values in sweep.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"the sweep of {name} needs a list of values, got {values!r}")
        if (count := count * len(values)) > MAX_VARIANTS:
            raise ValueError(f"the sweep has more than the limit of {MAX_VARIANTS} combinations")
    return [dict(zip(sweep, each, strict=True)) for each in itertools.product(*sweep.values())]


def _split(values: Values, settings: Any) -> tuple[Values, Values]:
    own = {name: value for name, value in values.items() if name in settings}
    return own, {name.removeprefix(_OF_ENV): values[name] for name in values if name not in own}
