"""Our tasks under gymnax's interface, and those of any package that has it as `Env`s."""

from jaxenv.interop.peers import imported

imported("gymnax", "gymnax")

from jaxenv.interop.gymnax.env import from_gymnax, from_gymnax_id
from jaxenv.interop.gymnax.export import to_gymnax
from jaxenv.interop.gymnax.spaces import from_space, to_space

__all__ = ["from_gymnax", "from_gymnax_id", "from_space", "to_gymnax", "to_space"]
