import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from jaxenv import SpecError, specs
from jaxenv.interop.gymnasium import from_space, to_space


def test_a_nested_spec_keeps_its_dtypes_and_bounds_both_ways():
    spec = {
        "boxes": (
            specs.Box([-np.inf, 0], [1.5, np.inf]),
            specs.Box(0, 255, (2, 3), np.uint8),
            specs.Box(-1, 0.1, (), np.float64),
            specs.Box(-np.inf, 7, (1,), np.int64),
            specs.Box(0, 1, (2,), bool),
        ),
        "choices": {"one": specs.Discrete(3), "several": specs.MultiDiscrete([2, 5], (3, 2))},
    }
    space = spaces.Dict(
        boxes=spaces.Tuple(
            [
                spaces.Box(np.float32([-np.inf, 0]), np.float32([1.5, np.inf])),
                spaces.Box(0, 255, (2, 3), np.uint8),
                spaces.Box(-1, 0.1, (), np.float64),
                spaces.Box(-(2**63), 7, (1,), np.int64),
                spaces.Box(0, 1, (2,), bool),
            ]
        ),
        choices=spaces.Dict(one=spaces.Discrete(3), several=spaces.MultiDiscrete([[2, 5]] * 3)),
    )
    assert to_space(spec) == space
    assert from_space(space) == spec


def test_kinds_that_only_one_side_has():
    assert to_space(specs.Discrete(4, (2,))) == spaces.MultiDiscrete([4, 4])
    assert from_space(spaces.MultiBinary((2, 3))) == specs.Discrete(2, (2, 3))
    assert from_space(spaces.Discrete(3, start=-1)) == specs.Discrete(3)
    ragged = specs.Box(0, [[1, 2], [3, 4]], dtype=np.int32)
    assert from_space(spaces.MultiDiscrete([[2, 3], [4, 5]])) == ragged


def test_what_cannot_be_converted_is_named():
    with pytest.raises(SpecError, match=r"space\['mission'\]\[0\] is a Text"):
        from_space(spaces.Dict(mission=spaces.Tuple([spaces.Text(5)])))
    with pytest.raises(SpecError, match="Sequence"):
        from_space(spaces.Sequence(spaces.Discrete(2)))
    with pytest.raises(SpecError, match="bfloat16"):
        to_space(specs.Box(0, 1, (), jnp.bfloat16))
