"""An EnvPool pool as a `HostBatch`."""

from jaxenv.interop.envpool.pool import from_envpool

__all__ = ["from_envpool"]
