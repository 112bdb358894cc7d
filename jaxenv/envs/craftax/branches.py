"""Changes that most steps skip. In a fused function, a CPU then spends nothing on them."""

from collections.abc import Callable
from typing import TypeVar

import jax
from jax import lax

from jaxenv.core.transforms import vary_alike

Tree = TypeVar("Tree")


def only_if(happens: jax.Array, change: Callable[[Tree], Tree], tree: Tree) -> Tree:
    happens, tree = vary_alike((happens, tree))
    return lax.cond(happens, change, lambda same: same, tree)
