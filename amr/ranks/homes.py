"""Arrays that no rank holds whole. A row's *home* is the rank that has it. All ranks call these together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from amr.ranks.team import ALONE, Team

Array: TypeAlias = NDArray[Any]

CELLS_AT_ONCE = 2**19  # that a rank asks for


def by_home(homes: Array) -> dict[int, Array]:
    order = np.argsort(homes, kind="stable")
    firsts = np.flatnonzero(np.diff(homes[order], prepend=-1))
    return dict(zip(homes[order[firsts]].tolist(), np.split(order, firsts)[1:], strict=True))


def tell(team: Team, homes: Array, *arrays: Array) -> list[Array]:
    """Send the rows of some arrays to their homes. Returns those that have come to this rank."""
    if team.size == 1:
        return list(arrays)
    heard = team.exchange({home: [array[rows] for array in arrays] for home, rows in by_home(homes).items()})
    return [np.concatenate([array[:0], *(parts[n] for parts in heard.values())]) for n, array in enumerate(arrays)]


def ask(team: Team, homes: Array, questions: Array, answer: Callable[[Array], Array]) -> Array:
    """A row for each of the questions, as its home answers it."""
    if team.size == 1:
        return answer(questions)
    rows, none = by_home(homes), answer(questions[:0])
    asked = team.exchange({home: questions[some] for home, some in rows.items()})
    replies = team.swap({rank: answer(some) for rank, some in asked.items()}, list(rows))
    found = np.empty((len(questions), *none.shape[1:]), none.dtype)
    for some, reply in zip(rows.values(), replies, strict=True):
        found[some] = reply
    return found


def rounds(team: Team, count: int, at_once: int) -> Iterator[slice]:
    """Pieces of this rank's count. A rank that has fewer than another ends with empty ones."""
    step = max(1, at_once)
    return (slice(n * step, (n + 1) * step) for n in range(max(team.allgather(-(-count // step)))))


@dataclass(frozen=True, eq=False)
class Cut:
    """Rows in one stretch for each rank, which may be empty."""

    team: Team
    ends: Array  # from 0

    @classmethod
    def even(cls, team: Team, count: int, unit: int = 1) -> "Cut":
        """At multiples of a unit."""
        units = -(-np.arange(team.size + 1) * -(-count // unit) // team.size)
        return cls(team, np.minimum(units * unit, count))

    @property
    def own(self) -> slice:
        return slice(*self.ends[self.team.rank : self.team.rank + 2].tolist())

    def homes(self, rows: Array) -> Array:
        return np.searchsorted(self.ends, rows, "right") - 1

    def refined(self, levels: int) -> "Cut":
        return Cut(self.team, self.ends << levels)


@dataclass(frozen=True, eq=False)
class Slabs:
    """An array that is cut across one axis."""

    own: Array
    cut: Cut
    axis: int = -1

    @classmethod
    def whole(cls, values: Array) -> "Slabs":
        return cls(values, Cut.even(ALONE, values.shape[-1]))

    @property
    def shape(self) -> list[int]:
        shape = list(self.own.shape)
        shape[self.axis] = int(self.cut.ends[-1])
        return shape

    def holding(self, own: Array) -> "Slabs":
        return Slabs(own, self.cut, self.axis)

    def within(self, cells: Array) -> tuple[Array, ...]:
        """The index into this rank's slab of cells (n, D)."""
        index = list(cells.T)
        index[self.axis] = index[self.axis] - self.cut.own.start
        return tuple(index)

    def take(self, cells: Sequence[Array]) -> Array:
        """The values in cells whose numbers are given by axis, in shapes that broadcast."""
        team = self.cut.team
        if team.size == 1:
            return self.own[tuple(cells)]
        cells = np.broadcast_arrays(*cells)
        found = np.empty(cells[0].shape, self.own.dtype)
        for some in rounds(team, len(found), CELLS_AT_ONCE // math.prod(found.shape[1:])):
            wanted = np.stack([along[some].ravel() for along in cells], axis=1)
            values = ask(team, self.cut.homes(wanted[:, self.axis]), wanted, lambda ours: self.own[self.within(ours)])
            found[some] = values.reshape(found[some].shape)
        return found

    def put(self, cells: Sequence[Array], values: Array) -> None:
        """The reverse, for few enough cells to be sent at once."""
        if self.cut.team.size == 1:
            self.own[tuple(cells)] = values
            return
        places = np.stack([np.broadcast_to(along, values.shape).ravel() for along in cells], axis=1)
        places, values = tell(self.cut.team, self.cut.homes(places[:, self.axis]), places, values.ravel())
        self.own[self.within(places)] = values

    def whole_along(self, axis: int) -> "Slabs":
        """The same array, cut so that each rank has whole lines along an axis."""
        team, axes = self.cut.team, self.own.ndim
        if (axis - self.axis) % axes:
            return self
        other = max((n for n in range(axes) if (n - axis) % axes), key=lambda n: self.own.shape[n])
        cut = Cut.even(team, self.own.shape[other])
        if team.size == 1:
            return Slabs(self.own, cut, other)
        parts = team.swap(dict(enumerate(np.split(self.own, cut.ends[1:-1], other))), range(team.size))
        return Slabs(np.concatenate(parts, axis), cut, other)
