"""The commands that make and look at datasets: collect and inspect."""

import argparse
import contextlib
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import jaxenv
from jaxenv import specs
from jaxenv.batch.evaluate import DEFAULT_MAX_STEPS
from jaxenv.cli import devices, flags
from jaxenv.cli.flags import Command, Result
from jaxenv.cli.players import player
from jaxenv.core.files import local_path

if TYPE_CHECKING:
    from jaxenv.data import Dataset


def declare_collect(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser, "a run folder for its trained agent, or an id for random play")
    parser.add_argument("--out", type=flags.path, required=True, metavar="PATH")
    parser.add_argument("--episodes", type=flags.count, default=100, help="default: %(default)s")
    parser.add_argument(
        "--max-steps",
        type=flags.count,
        help=f"stop each episode here; default: the env's limit, or {DEFAULT_MAX_STEPS}",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=["minari", "d3rlpy"],
        help="default: d3rlpy if PATH ends in .h5 or .hdf5, and otherwise minari",
    )
    parser.add_argument("--seed", type=flags.seed, default=0, help="seeds the episodes")
    flags.add_choice_of_agent(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace the dataset if it exists")


def collect(arguments: argparse.Namespace) -> Result:
    """Play whole episodes, and save them as a dataset."""
    from jaxenv.data.collecting import play
    from jaxenv.data.formats import hdf5, writer

    path = local_path(arguments.out)
    format: Any = arguments.format or (
        "d3rlpy" if path.suffix.lower() in hdf5.SUFFIXES else "minari"
    )
    env, policy, memory = player(arguments)
    writer(format).check_destination(env.spec, path, arguments.overwrite)
    limit = arguments.max_steps or env.max_steps or DEFAULT_MAX_STEPS
    devices.announce()
    dataset = play(jax.random.key(arguments.seed), env, policy, memory, arguments.episodes, limit)
    with _plain_warnings():
        dataset.save(path, format, overwrite=arguments.overwrite)
    return _summary(dataset, path, format)


def declare_inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=flags.path,
        metavar="PATH",
        help="a Minari folder, a d3rlpy or D4RL HDF5 file, an .npz file, or Unity .demo files",
    )
    parser.add_argument("--against", metavar="ID", help="fail unless the data fits this env's spec")
    flags.add_params(parser)
    parser.add_argument(
        "--max-bytes", type=_size, metavar="SIZE", help="refuse larger data; default: 4GiB"
    )
    unity = parser.add_argument_group("Unity", "For a demonstration that does not show these.")
    unity.add_argument("--generation", type=str.upper, choices="ABC", help="how records line up")
    unity.add_argument("--channels", type=str.lower, choices=["first", "last"], help="in pictures")


def inspect(arguments: argparse.Namespace) -> Result:
    """Summarise a dataset, having read and checked all of it."""
    from jaxenv.data.formats.guards import MAX_BYTES
    from jaxenv.data.loading import format_of, load

    if arguments.param and not arguments.against:
        raise ValueError("--param sets a parameter of the env that --against names")
    env = arguments.against and jaxenv.make(arguments.against, **dict(arguments.param))
    with _plain_warnings():
        dataset = load(
            arguments.path,
            spec=env.spec if env else None,
            max_bytes=arguments.max_bytes or MAX_BYTES,
            generation=arguments.generation,
            channels=arguments.channels,
        )
    return _summary(dataset, arguments.path, format_of(arguments.path))


def _summary(dataset: "Dataset", path: Path, format: str) -> Result:
    lengths, terminated = np.asarray(dataset.lengths), np.asarray(dataset.terminated)
    truncated = ~terminated & np.asarray(dataset.truncated)
    (returns,) = jax.tree.leaves(jax.device_get(dataset.returns))  # A file holds one array of them.
    endings = {
        "terminated": int(terminated.sum()),
        "truncated": int(truncated.sum()),
        "unfinished": int((~terminated & ~truncated).sum()),
    }
    with np.errstate(invalid="ignore"):
        mean, least, most = returns.mean(0, dtype=float), returns.min(0), returns.max(0)
    result = {
        "path": str(path),
        "format": format,
        "num_episodes": dataset.num_episodes,
        "num_transitions": dataset.num_transitions,
        **endings,
        "mean_length": float(lengths.mean()),
        "mean_return": mean.tolist(),
        "min_return": least.tolist(),
        "max_return": most.tolist(),
        "masked": dataset.masked,
        "extras": list(dataset.extras),
        "spec": json.loads(specs.to_json(dataset.spec))["spec"],
    }

    def shown(numbers: np.ndarray) -> str:
        return np.array2string(np.asarray(numbers), formatter={"all": "{:.2f}".format})

    counts = ", ".join(f"{count:,} {ending}" for ending, count in endings.items() if count)
    rows = {
        "dataset": f"{path} ({format})",
        "episodes": f"{dataset.num_episodes:,}: {counts}",
        "transitions": f"{dataset.num_transitions:,}",
        "length": f"mean {lengths.mean():,.1f}, from {lengths.min():,} to {lengths.max():,}",
        "return": f"mean {shown(mean)}, from {shown(least)} to {shown(most)}",
    }
    for part, leaf in jax.tree.leaves_with_path(dataset.spec.replace(done=(), global_state=None)):
        rows[jax.tree_util.keystr(part)[1:]] = leaf
    rows["action masks"] = "yes" if dataset.masked else "no"
    if dataset.extras:
        rows["also holds"] = ", ".join(dataset.extras)
    width = max(map(len, rows))
    return result, "\n".join(f"{name:{width}}  {value}" for name, value in rows.items())


def _size(text: str) -> int:
    """Read a number of bytes, such as 8e9, 500MB or 8 GiB."""
    found = re.fullmatch(r"([\d.]+) ?([kmgt])(i?)b?", text.strip().lower())
    if found is None:
        return flags.count(text)
    number, unit, binary = found.groups()
    return max(int(float(number) * (1024 if binary else 1000) ** ("kmgt".index(unit) + 1)), 1)


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in caught:
        print(f"jaxenv: {warning.message}", file=sys.stderr)


COMMANDS: dict[str, Command] = {
    "collect": (declare_collect, collect),
    "inspect": (declare_inspect, inspect),
}
