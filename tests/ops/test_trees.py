import numpy as np
import pytest

from jaxenv.ops import select

SQUARE = np.arange(1, 5, dtype=np.int32).reshape(2, 2)


def test_the_condition_spans_the_leading_axes_beside_a_single_number_too():
    chosen = select([True, False], (SQUARE, SQUARE, 0, 1), (-SQUARE, 0, SQUARE, 2))
    expected = [[1, 2], [-3, -4]], [[1, 2], [0, 0]], [[0, 0], [3, 4]], [1, 2]
    assert tuple(part.tolist() for part in chosen) == expected


@pytest.mark.parametrize(
    ("condition", "if_false", "cause"),
    [
        (1, {"a": SQUARE}, "must hold bools"),
        (True, {"b": SQUARE}, "one structure"),
        (True, {"a": SQUARE[0]}, r"\(2, 2\) and \(2,\) at tree\['a'\]"),
        ([True] * 3, {"a": SQUARE}, r"the condition's \(3,\)"),
    ],
)
def test_trees_that_do_not_fit_are_refused(condition, if_false, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        select(condition, {"a": SQUARE}, if_false)
