"""A finished graph: what is computed before its loop, in each pass, and after it."""

import functools
import hashlib
from collections.abc import Iterable
from typing import Any

from jaxenv.compiler.graph import Flag, Graph, Node, Number, where


class Program:
    """A function of one lane's inputs, which makes passes until it is `done`.

    The pass that finds a lane done leaves its variables as they were, and the outputs are computed
    from that pass. So a lane that waits for others may repeat it any number of times.

    Attributes:
        starts: The variables that matter, with their first values.
        updates: Their values in the next pass.
        before: The operations that depend on no variable, each after its operands.
        during: Those that a pass needs.
        after: Those that only the outputs need.
        has_fixed_length: Whether the number of passes depends on no input.
    """

    def __init__(self, graph: Graph, outputs: Iterable[Number], done: Flag = True) -> None:
        self.dtype, self.outputs = graph.dtype, list(outputs)
        has_loop = any(node.op == "variable" for node in _reach(self.outputs))
        self.done = done if has_loop else True
        variables = _find_variables(graph, [self.done, *self.outputs])
        counters = _find_variables(graph, [self.done])
        deciding = [
            self.done,
            *(each[x] for each in (graph.starts, graph.updates) for x in counters),
        ]
        self.has_fixed_length = all(node.op != "input" for node in _reach(deciding))
        self.starts = {each: graph.starts[each] for each in variables}
        self.updates = {each: where(done, each, graph.updates[each]) for each in variables}

        looped = _reach([self.done, *self.updates.values()])
        needed = looped | _reach([*self.outputs, *self.starts.values()])
        self.inputs, self._needed = graph.inputs, needed
        varying = set(variables)
        self.before: list[Node] = []
        self.during: list[Node] = []
        self.after: list[Node] = []
        for node in graph.nodes:
            if node in needed and node.operands:
                if varying.isdisjoint(node.sources):
                    self.before.append(node)
                else:
                    varying.add(node)
                    (self.during if node in looped else self.after).append(node)
        graph.forget()

    def drop_unused_inputs(self) -> dict[int, list[int]]:
        """Return the arguments that are left, by their old numbers, and the places left in each."""
        found = ([i for i, x in enumerate(each) if x in self._needed] for each in self.inputs)
        # The back ends learn the number of lanes from an argument, so one number must stay.
        used = {index: places for index, places in enumerate(found) if places} or {0: [0]}
        self.inputs = [[self.inputs[index][i] for i in places] for index, places in used.items()]
        return used

    @functools.cached_property
    def digest(self) -> str:
        """A hash of what it computes, which is the same in every process."""

        def describe(values: Iterable[Any]) -> list[Any]:
            return [f"#{each.serial}" if type(each) is Node else each for each in values]

        ends = *self.inputs, self.starts, self.starts.values(), self.updates.values(), self.outputs
        parts: list[Any] = [self.dtype.name, *map(describe, (*ends, [self.done]))]
        for node in *self.before, *self.during, *self.after:
            parts.append(describe([node, node.op, *node.operands]))
        return hashlib.blake2s(repr(parts).encode(), digest_size=16).hexdigest()

    def __repr__(self) -> str:
        return f"Program({self.digest})"


def _reach(roots: Iterable[Any], known: set[Node] | None = None) -> set[Node]:
    """Return the nodes that these are computed from, and themselves, but for any `known`."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if type(node) is Node and node not in found and not (known and node in known):
            found.add(node)
            waiting.extend(node.operands)
    return found


def _find_variables(graph: Graph, roots: list[Any]) -> list[Node]:
    """Return those that `roots` depend on, in this pass or through any earlier one."""
    needed: set[Node] = set()
    while found := _reach(roots, needed):
        needed |= found
        roots = [graph.updates[node] for node in found if node.op == "variable"]
    return [variable for variable in graph.starts if variable in needed]
