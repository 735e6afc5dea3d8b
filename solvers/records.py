"""A cell's way in and out: its first state, the records that are kept beside it, and what files show of it."""

from collections.abc import Mapping
from typing import ClassVar

import taichi as ti

from solvers.system import Part
from solvers.types import Real, State


class Records(Part):
    """A stored state is the conserved fields and then the `record_fields`."""

    absent: ClassVar[Mapping[str, float]] = {}  # stands in for each initial field that a case may leave out

    def place(self, name: str) -> int:
        """Of a record in a stored state."""
        return len(self.system.fields) + int(self.system.record_fields.index(name))

    def as_of(self, shown: State, time: Real) -> State:
        """What `show` gives, with the records that are kept relative to the time."""
        return shown

    @ti.func
    def initial_state(self, w: State, terrain: Real) -> State:
        """With terrain: a cell's first stored state, from the means of the initial fields."""
        return self.system.conserved(w)

    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        """The stored state that follows `old`, from the new conserved fields."""
        return q

    @ti.func
    def show(self, q: State) -> State:
        """The `shown_fields` of a stored state."""
        return self.system.primitive(q)
