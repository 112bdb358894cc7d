"""Where process 0 of several listens. Left to itself, JAX would choose every interface."""

import ipaddress
import os
import re
import socket

_BIND, _PORT = "JAX_COORDINATOR_BIND_ADDRESS", "JAX_COORDINATOR_PORT"
_DEFAULT_PORT = 8482
# Jobs that share a machine need ports of their own, so a job's number picks one of the highest.
_JOB_PORTS = range(2**16 - 2**12, 2**16)


def bind_address(address: str) -> str:
    """Return the address that the others dial, unless the user has named another for JAX."""
    return os.environ.get(_BIND) or address


def of_cluster() -> tuple[str | None, str]:
    """Return the address to dial, or `None` where JAX is to find it, and the one to listen at.

    JAX has no public way to ask which address it will find, so the launcher's variables are read.
    """
    if address := os.environ.get("JAX_COORDINATOR_ADDRESS") or _of_open_mpi() or _of_slurm():
        return address, bind_address(address)
    # In a TPU pod or a Kubernetes job, the others dial the address that process 0's name has.
    port = os.environ.setdefault(_PORT, str(_DEFAULT_PORT))
    return None, bind_address(f"{socket.gethostname()}:{port}")


def _of_open_mpi() -> str | None:
    """The launcher's URI is such as 1531576320.0;tcp://10.0.0.1,10.1.0.1:34911."""
    uri = os.environ.get("OMPI_MCA_orte_hnp_uri", "")  # noqa: SIM112
    found = re.match(r"(\d+).*?(?:tcp://([^,:]+)|tcp6://\[([^,\]]+))", uri)
    if found is None:
        return None
    # The low 16 bits count the jobs of one launcher, and the rest tell launchers apart.
    return _with_port(found[2] or f"[{found[3]}]", int(found[1]) >> 16)


def _of_slurm() -> str | None:
    """Process 0 is on the first node of a list such as gpu[07-09,12],login1."""
    found = re.match(r"(?:[^,\[]|\[[^\]]*\])+", os.environ.get("SLURM_STEP_NODELIST", ""))
    if found is None or "SLURM_JOB_ID" not in os.environ:
        return None
    host = re.sub(r"\[(\d+)[^\]]*\]", r"\1", found[0])
    address = _with_port(host, int(os.environ["SLURM_JOB_ID"]))
    has_other_nodes = os.environ["SLURM_STEP_NODELIST"] != host
    listens_there = os.environ.get("SLURM_PROCID") == "0" and not os.environ.get(_BIND)
    # Debian gives a machine's own name such an address. The others would wait for five minutes.
    if has_other_nodes and listens_there and _is_loopback(host):
        raise ValueError(
            f"on {host} that name is a loopback address, which other nodes cannot reach; set "
            f"{_BIND} to its address on their network, with the port of {address}"
        )
    return address


def _with_port(host: str, job: int) -> str:
    return f"{host}:{os.environ.get(_PORT) or _JOB_PORTS[job % len(_JOB_PORTS)]}"


def _is_loopback(host: str) -> bool:
    found = socket.getaddrinfo(host, None)
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
