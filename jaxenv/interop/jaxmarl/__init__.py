"""Our tasks under JaxMARL's interface, and its environments as `Env`s."""

import sys
from unittest import mock

from jaxenv.interop.peers import imported

# As it loads, it prints notes, which would spoil `--json`. It also swaps both streams for the
# process's first ones, which would silence a notebook.
with mock.patch.multiple(sys, stdout=sys.stderr, __stdout__=sys.stderr, stderr=sys.stderr):
    imported("jaxmarl", "jaxmarl")

from jaxenv.interop.jaxmarl.env import from_jaxmarl, from_jaxmarl_id
from jaxenv.interop.jaxmarl.export import to_jaxmarl

__all__ = ["from_jaxmarl", "from_jaxmarl_id", "to_jaxmarl"]
