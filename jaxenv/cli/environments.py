"""The commands that look at an environment: list, spec, bench and render."""

import argparse
import json

import jax
import numpy as np

import jaxenv
from jaxenv import specs
from jaxenv.batch.timing import race_workloads, rollout_workload, steps_that_fit
from jaxenv.batch.tuning import Tuning, find_fastest
from jaxenv.cli import devices, flags, sizes
from jaxenv.cli.flags import Command, Result
from jaxenv.cli.players import player
from jaxenv.core.struct import parameters
from jaxenv.specs.env_spec import summary


def list_ids(arguments: argparse.Namespace) -> Result:
    """List the registered environments."""
    return {"ids": jaxenv.registered()}, "\n".join(jaxenv.registered())


def show_spec(arguments: argparse.Namespace) -> Result:
    """Show an environment's specs and parameters."""
    env = jaxenv.make(arguments.id, **dict(arguments.param))
    rows = summary(env.spec) | {name: getattr(env, name) for name in parameters(type(env))}
    width = max(map(len, rows))
    with np.printoptions(legacy="1.25"):  # A number in a tuple is 0.7, and not np.float32(0.7).
        lines = [f"{name:{width}}  {value!s}" for name, value in rows.items()]
    text = "\n".join(line.replace("\n", "\n" + " " * (width + 2)) for line in lines)
    return json.loads(specs.to_json(env.spec)) | {
        "id": arguments.id,
        "max_steps": env.max_steps,
    }, text


def declare_bench(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser)
    parser.add_argument("--lanes", type=flags.count, default=4096, help="default: %(default)s")
    parser.add_argument(
        "--steps", type=flags.count, help="steps in one rollout; default: 128, or fewer for images"
    )
    flags.add_tune(parser)


def bench(arguments: argparse.Namespace) -> Result:
    """Time a jitted rollout of random actions."""
    n = arguments.lanes
    batch = jaxenv.Batch(jaxenv.make(arguments.id, **dict(arguments.param)), n)
    devices.announce()
    steps = arguments.steps or steps_that_fit(batch)
    sizes.check_rollout(batch.env, n, steps)
    if arguments.tune:
        batch = find_fastest(batch, steps)
    (timing,) = race_workloads({"jaxenv": rollout_workload(batch, steps)}, n, steps).values()
    device = jax.devices()[0].device_kind
    result = {"id": arguments.id, "lanes": n, "steps": steps, "device": device, **timing._asdict()}
    text = (
        f"{arguments.id}: {timing.steps_per_second:,.0f} steps/s in {n:,} lanes on {device}; "
        f"compiled in {timing.compile_seconds:.1f} s, using {timing.peak_bytes / 1e6:,.1f} MB"
    )
    if arguments.tune:
        tuning = Tuning.of(batch)
        return result | tuning._asdict(), f"tuned: {tuning}\n{text}"
    return result, text


def declare_render(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser, "an id for random play, or a run folder for its trained agent")
    parser.add_argument("--out", type=flags.path, required=True, metavar="FILE.gif")
    parser.add_argument("--episodes", type=flags.count, default=1, help="how many to tile")
    parser.add_argument("--steps", type=flags.count, default=500, help="the most steps to show")
    parser.add_argument("--fps", type=float, default=20, help="default: %(default)s")
    parser.add_argument("--seed", type=flags.seed, default=0, help="seeds the episodes")
    flags.add_choice_of_agent(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def render(arguments: argparse.Namespace) -> Result:
    """Make a GIF of one episode, or of several side by side."""
    env, policy, memory = player(arguments)
    sizes.check_film(env, arguments.episodes)
    devices.announce()
    path = jaxenv.save_gif(
        jax.random.key(arguments.seed),
        env,
        arguments.out,
        policy,
        episodes=arguments.episodes,
        max_steps=arguments.steps,
        fps=arguments.fps,
        memory=memory,
        overwrite=arguments.overwrite,
    )
    return {"path": str(path)}, f"wrote {path}"


COMMANDS: dict[str, Command] = {
    "list": (lambda parser: None, list_ids),
    "spec": (flags.add_id, show_spec),
    "bench": (declare_bench, bench),
    "render": (declare_render, render),
}
