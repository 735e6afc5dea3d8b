"""Names for the parts of flat arrays, for use in device code.

A view exists only while a kernel is being compiled: `blocks[slot].link[3]` becomes one load or store. Records are
described by NumPy dtypes, so the host and the device agree on their layout by construction.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import taichi as ti
from numpy.typing import DTypeLike
from taichi.lang import impl, matrix

from amr.device.arrays import Array


def record(scalar: DTypeLike, *singles: str, **runs: int | tuple[np.dtype, int]) -> np.dtype:
    """The layout of a record. A run is a count of scalars, or a record's layout and a count of such records."""
    members: list[Any] = [(name, scalar) for name in singles]
    for name, run in runs.items():
        item, count = run if isinstance(run, tuple) else (scalar, run)
        members.append((name, item, (count,)))
    return np.dtype(members)


def scalar_type(dtype: np.dtype) -> np.dtype:
    return scalar_type(dtype[0].base) if dtype.names else dtype


def width(dtype: np.dtype) -> int:
    """The number of scalars in a record."""
    return dtype.itemsize // scalar_type(dtype).itemsize


def evaluated(value: Any) -> Any:
    """Taichi works an expression out again wherever it is used. This works it out once, here."""
    return value if isinstance(value, int) else impl.expr_init(value)


def shape_of(value: Any) -> Any:
    """A device value's shape, which is () for a number, or a list of the shapes in a tuple. Anything else has None."""
    if isinstance(value, tuple | list):
        return [shape_of(item) for item in value]
    if isinstance(value, impl.Expr):
        return tuple(value.get_shape()) if value.is_tensor() else ()
    return () if isinstance(value, int | float) else None


class Traced:
    """A Python object that device code may name and pass around. Its `ti.func` methods are inlined."""

    _data_oriented = True


class Segment(Traced):
    """Consecutive scalars of an array."""

    def __init__(self, array: Any, start: Any = 0, length: int = 0) -> None:
        self.array, self.start, self.length = array, start, length

    def index(self, n: Any) -> Any:
        return n if isinstance(self.start, int) and not self.start else self.start + n

    def __getitem__(self, n: Any) -> Any:
        return impl.subscript(None, self.array, self.index(n))

    def __setitem__(self, n: Any, value: Any) -> None:
        if isinstance(self.array, Array):
            self.array[self.index(n)] = value
        else:
            self[n]._assign(value)

    def part(self, start: Any, length: int = 0) -> "Segment":
        return Segment(self.array, self.index(start), length)

    def load(self) -> Any:
        return Places([(self, n) for n in range(self.length)]).load()

    def store(self, vector: Any) -> None:
        Places([(self, n) for n in range(self.length)]).store(vector)


def array_at(address: Any, dtype: DTypeLike) -> Segment:
    """An array that is not among the kernel's buffers."""
    return array_of(evaluated(ti.cast(address, ti.i64)), dtype)


def array_of(address: Any, dtype: DTypeLike) -> Segment:
    """One whose address is looked up at each use, and so takes no register."""
    return Segment(Array(address, np.dtype(dtype)))


def chosen(number: Any, options: Sequence[Any]) -> Any:
    """One of some values, by a number that is known only at run time."""
    value = options[0]
    for n, option in enumerate(options[1:], 1):
        value = ti.select(number == n, option, value)
    return value


def vector_of(values: Sequence[Any]) -> Any:
    return impl.expr_init(matrix.make_matrix(list(values)))


class Places(Traced):
    """Items of runs that are read and written together, as a vector."""

    def __init__(self, items: Sequence[tuple[Segment, Any]]) -> None:
        self.items = items

    def only(self, first: int, count: int = 1) -> "Places":
        return Places(self.items[first : first + count])

    def load(self) -> Any:
        return vector_of([run[index] for run, index in self.items])

    def load_pairs(self) -> list[Any]:
        """The vector at even indices of a kernel's buffers, and the one that follows it."""
        pairs = [run.array.pair(run.index(index)) for run, index in self.items]
        return [vector_of(values) for values in zip(*pairs, strict=True)]

    def store(self, vector: Any) -> None:
        """Of a longer vector, the first elements."""
        values = Segment(impl.expr_init(vector))
        for n, (run, index) in enumerate(self.items):
            run[index] = values[n]


class Record(Traced):
    """A record's members as attributes."""

    def __init__(self, run: Segment, dtype: np.dtype) -> None:
        self._run, self._dtype = run, dtype

    def __getattr__(self, member: str) -> Any:
        if self._dtype.fields is None or member not in self._dtype.fields:
            raise AttributeError(member)
        kind, offset = self._dtype.fields[member][:2]
        start = offset // scalar_type(self._dtype).itemsize
        if kind.base.names:
            return Table(self._run.part(start), kind.base)
        return self._run.part(start, kind.shape[0]) if kind.shape else self._run[start]

    def __setattr__(self, member: str, value: Any) -> None:
        """Taichi turns an assignment into a store without coming here. This tells the type checker to allow it."""
        object.__setattr__(self, member, value)


class Table(Traced):
    """Records in a row."""

    def __init__(self, run: Segment, dtype: np.dtype) -> None:
        self.run, self.dtype, self.width = run, dtype, width(dtype)

    def __getitem__(self, row: Any) -> Record:
        return Record(Segment(self.run.array, evaluated(self.run.start + row * self.width)), self.dtype)


class Fields(Traced):
    """One run per field. Indexing gives the fields of one cell."""

    def __init__(self, runs: Sequence[Segment], steps: Sequence[int] = ()) -> None:
        """A field's cells follow one another, or lie so many `steps` apart."""
        self.runs = list(zip(runs, steps or [1] * len(runs), strict=True))

    @classmethod
    def stacked(cls, run: Segment, fields: int, cells: int, together: int) -> "Fields":
        """Fields in one array. So many lie together, cell by cell, and any that are left over lie alone."""
        steps = [together if field < fields - fields % together else 1 for field in range(fields)]
        return cls([run.part((field - field % step) * cells + field % step) for field, step in enumerate(steps)], steps)

    def __getitem__(self, cell: Any) -> Places:
        cell = evaluated(cell)
        return Places([(run, cell if step == 1 else cell * step) for run, step in self.runs])

    def near(self, cell: Any, offset: int) -> Places:
        """A cell at a fixed offset from a small index that is not negative.

        The mask tells the compiler that the sum cannot overflow, so that it folds offsets into the instructions.
        """
        cell = evaluated(cell & 0xFFFF)
        return Places([(run.part(offset * step), cell if step == 1 else cell * step) for run, step in self.runs])
