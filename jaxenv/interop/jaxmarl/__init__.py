"""Our tasks under JaxMARL's interface, and its environments as `Env`s."""

import contextlib
import sys

from jaxenv.interop.peers import imported

# As it loads, it swaps both streams for the process's first ones, which would silence a notebook.
with contextlib.redirect_stdout(sys.stdout), contextlib.redirect_stderr(sys.stderr):
    imported("jaxmarl", "jaxmarl")

from jaxenv.interop.jaxmarl.env import from_jaxmarl, from_jaxmarl_id
from jaxenv.interop.jaxmarl.export import to_jaxmarl

__all__ = ["from_jaxmarl", "from_jaxmarl_id", "to_jaxmarl"]
