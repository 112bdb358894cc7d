"""Plain operations in the forms that make the built-in tasks fast, for use in any task's hooks."""

from jaxenv.core.transforms import computed_once
from jaxenv.ops.angles import sin_cos
from jaxenv.ops.draws import coin_flips, integers
from jaxenv.ops.fusion import clipped
from jaxenv.ops.one_function import fused
from jaxenv.ops.trees import select

__all__ = ["clipped", "coin_flips", "computed_once", "fused", "integers", "select", "sin_cos"]
