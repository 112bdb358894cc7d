"""The command that plays an ns-3 simulation's part: serve."""

import argparse
import sys

import jaxenv
from jaxenv.cli import devices, flags
from jaxenv.cli.flags import Command, Result


def declare_serve(parser: argparse.ArgumentParser) -> None:
    flags.add_id(parser)
    parser.add_argument("--port", type=int, default=5555, help="the agent's; default: %(default)s")
    parser.add_argument("--host", default="127.0.0.1", help="the agent's; default: %(default)s")
    parser.add_argument("--episodes", type=flags.count, help="default: until the agent leaves")
    parser.add_argument("--seed", type=flags.seed, default=0, help="default: %(default)s")
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how long to wait for the agent, or inf; default: %(default)s",
    )


def serve(arguments: argparse.Namespace) -> Result:
    """Play the simulator's part for an ns3-gym agent."""
    ns3gym, env = jaxenv.interop.ns3gym, jaxenv.make(arguments.id, **dict(arguments.param))
    devices.announce()
    print(f"{arguments.id}: looking for an agent on port {arguments.port}", file=sys.stderr)
    options = {name: vars(arguments)[name] for name in ("episodes", "seed", "timeout", "host")}
    served = ns3gym.serve(env, arguments.port, **options)
    return {"id": arguments.id, "episodes": served}, f"{arguments.id}: served {served} episodes"


COMMANDS: dict[str, Command] = {"serve": (declare_serve, serve)}
