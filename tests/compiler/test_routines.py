"""Programs that are written as functions of arrays, and loops within loops."""

import jax
import numpy as np
import pytest

from jaxenv.compiler import routines
from jaxenv.compiler.graph import where

OUTER, INNER, DONE = range(3)


def add_up_triangles(graph, count):
    stages = routines.Stages(graph, OUTER)
    row, column, total = graph.variable(count), graph.variable(0.0), graph.variable(0.0)
    assign = stages.define(OUTER, then=where(row > 0, INNER, DONE))
    assign([row, column], [row - 1, row])
    assign = stages.define(INNER, then=where(column > 1, INNER, OUTER))
    assign([column, total], [column - 1, total + column])
    stages.close()
    return [total, [row, column]], stages.is_at(DONE)


@pytest.mark.parametrize("backend", [None, "jax"])
def test_each_lane_goes_through_nested_loops_at_its_own_pace(backend):
    counts = np.arange(7, dtype=np.float32)
    total, ends = jax.vmap(
        lambda count: routines.call(add_up_triangles, count, passes=40, backend=backend)
    )(counts)
    np.testing.assert_array_equal(total, counts * (counts + 1) * (counts + 2) / 6)
    np.testing.assert_array_equal(ends, [[-1, 0]] * 7)
