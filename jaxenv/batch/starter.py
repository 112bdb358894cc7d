"""An env's `initial` as one traced program, which every reset schedule runs.

A start depends on its key, on the program's code and on the program's inputs, and on nothing else.
So a schedule that watches those cannot miss a change, and one that passes them on cannot lose a
derivative, whether they came from a parameter or from a closure.
"""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.batch import start_analysis
from jaxenv.batch.lanes import Lanes
from jaxenv.core.arrays import take
from jaxenv.core.episode import initial_state
from jaxenv.core.fingerprints import fingerprint
from jaxenv.core.programs import Code, Program, traced
from jaxenv.core.pytree import Record

_MOST_NUMBERS_ALIKE = 16


class Starter(Record):
    """The program of one lane's start, which takes key words and that lane's own parameters."""

    program: Program
    per_env: dict[str, Any]

    @classmethod
    def of(cls, lanes: Lanes, start_keys: jax.Array) -> "Starter":
        def start(key_words: jax.Array, own: dict[str, Any]) -> Any:
            return lanes.with_keys_as_data(initial_state(lanes.env_with(own), lanes.key(key_words)))

        # Only `vmap` knows the type of one lane's row on a mesh.
        programs: list[Program] = []
        jax.vmap(lambda *row: programs.append(traced(start, *row)))(start_keys, lanes.per_env)
        return cls(programs[0], lanes.per_env)

    def __call__(self, start_keys: jax.Array) -> Any:
        return jax.vmap(lambda *row: self.program(*row))(start_keys, self.per_env)

    def take(self, indices: jax.Array) -> "Starter":
        return self.replace(per_env=take(self.per_env, indices))

    def split(self) -> tuple["Starter", "Starter"]:
        """Return one for the small leaves that begin alike in all lanes, and one for the others.

        Each gives a dict of its leaves by their numbers.
        """
        code = self.program.code
        equations, are_constant = start_analysis.constant_equations(code)
        alike: dict[int, Any] = {}
        drawn: dict[int, Any] = {}
        for number, result in enumerate(code.jaxpr.outvars):
            is_small = result.aval.size <= _MOST_NUMBERS_ALIKE  # type: ignore[attr-defined]
            (alike if are_constant[number] and is_small else drawn)[number] = result

        def giving(results: dict[int, Any], equations: list[Any]) -> "Starter":
            jaxpr = code.jaxpr.replace(outvars=list(results.values()), eqns=equations)
            part = Code(jaxpr, code.constants, jax.tree.structure(dict.fromkeys(results, 0)))
            return self.replace(program=Program(self.program.captured, part))

        return giving(alike, equations), giving(drawn, code.jaxpr.eqns)

    @property
    def cost(self) -> int:
        return start_analysis.cost(self.program.code)

    @property
    def numbers_read(self) -> int:
        """How many numbers one start reads, beside its key."""
        shared = sum(leaf.size for leaf in self.program.captured)
        return shared + sum(math.prod(rows.shape[1:]) for rows in self._own_read())

    @property
    def has_only_known_inputs(self) -> bool:
        """Whether `input_bits` has all that a start reads. Not so if it calls the host or a ref."""
        return not fingerprint(self.program.code).opaque

    def input_bits(self, n: int) -> jax.Array:
        """Return, for each lane, the bits of everything but the key that its start depends on."""
        digest = np.frombuffer(fingerprint(self.program.code, size=8).digest, np.uint32)
        shared = [_bits(leaf, 1) for leaf in [digest, *self.program.captured]]
        own = [_bits(leaf, n) for leaf in self._own_read()]
        return jnp.hstack([jnp.broadcast_to(row, (n, row.shape[1])) for row in shared] + own)

    def _own_read(self) -> list[jax.Array]:
        are_read = start_analysis.reads(self.program.code)[1:]
        return list(itertools.compress(jax.tree.leaves(self.per_env), are_read))


def _bits(leaf: Any, rows: int) -> jax.Array:
    leaf = lax.stop_gradient(Lanes.with_keys_as_data(jnp.asarray(leaf)))
    if jnp.iscomplexobj(leaf):
        leaf = jnp.stack([leaf.real, leaf.imag], axis=-1)
    wide = leaf if leaf.dtype.itemsize >= 4 else leaf.astype(jnp.float32)
    return lax.bitcast_convert_type(wide, jnp.uint32).reshape(rows, -1)
