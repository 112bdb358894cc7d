"""The flags that choose the devices and the hosts to train on."""

import argparse
import contextlib
import re

import jax
import numpy as np
from jax.sharding import Mesh

from jaxenv.cli import flags

_SILENT_SECONDS = 30


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("devices and hosts")
    group.add_argument(
        "--devices",
        type=flags.count,
        metavar="N",
        help="share the lanes among N devices of each process; on a CPU, make that many",
    )
    group.add_argument(
        "--distributed", action="store_true", help="join the processes of a Slurm job or a TPU pod"
    )
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or join at process 0's address")
    group.add_argument("--processes", type=flags.count, metavar="N", help="with --coordinator")
    group.add_argument("--process-id", type=flags.seed, metavar="I", help="from 0 to N - 1")


def mesh_for(arguments: argparse.Namespace) -> Mesh | None:
    """Start JAX as the flags ask, and return the devices, or `None` for just one.

    This must come before the first array is made.
    """
    wanted = arguments.devices
    if wanted and wanted > jax.config.values["jax_num_cpu_devices"]:
        with contextlib.suppress(RuntimeError):  # JAX has started, so the count below decides.
            jax.config.update("jax_num_cpu_devices", wanted)
    joined = _join(arguments)
    if joined and jax.default_backend() == "cpu":
        # On JAX 0.12, processes that take a program from the cache wait for each other for ever.
        jax.config.update("jax_enable_compilation_cache", False)
    if wanted and wanted > jax.local_device_count():
        kind = jax.local_devices()[0].device_kind
        raise ValueError(
            f"--devices is {wanted}, but there are {jax.local_device_count()} ({kind})"
        )
    devices = [
        device
        for process in range(jax.process_count())
        for device in jax.local_devices(process)[: wanted or (None if joined else 1)]
    ]
    return Mesh(np.array(devices), ("lanes",)) if len(devices) > 1 else None


def _join(arguments: argparse.Namespace) -> bool:
    address, processes, own = by_hand = (
        arguments.coordinator,
        arguments.processes,
        arguments.process_id,
    )
    if by_hand == (None, None, None):
        if arguments.distributed:
            jax.distributed.initialize(heartbeat_timeout_seconds=_SILENT_SECONDS)
        return arguments.distributed
    if None in by_hand or own >= processes:
        raise ValueError("give --coordinator, --processes, and a --process-id below that, together")
    if not re.fullmatch(r".+:\d+", address):
        raise ValueError(f"--coordinator must be HOST:PORT, got {address!r}")
    jax.distributed.initialize(
        address,
        processes,
        own,
        heartbeat_timeout_seconds=_SILENT_SECONDS,
        coordinator_bind_address=address,  # JAX would listen on every interface.
    )
    return True
