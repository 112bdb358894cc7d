"""Our tasks under Brax's interface, and its environments as `Env`s."""

from jaxenv.interop.peers import imported

imported("brax.envs", "brax")

from jaxenv.interop.brax.env import from_brax, from_brax_id
from jaxenv.interop.brax.export import to_brax

__all__ = ["from_brax", "from_brax_id", "to_brax"]
