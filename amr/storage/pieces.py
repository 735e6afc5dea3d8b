"""The large datasets of a file, cut into pieces that threads and ranks can checksum and write apart."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from amr.storage import views
from amr.storage.checksum import crc32, crc32_joined
from amr.storage.frame import Frame
from amr.storage.gas import MAGNETIC, Formula, GasView

PIECE_BYTES = 32 << 20
PART_CELLS = 1 << 16  # of a computed field at a time, so that they stay in the cache

Piece = tuple[int, slice]  # its first row in the file, and its rows in the frame's fields
Sum = tuple[int, int, int]  # a piece's first row, its checksum and its bytes


@dataclass(frozen=True)
class Source:
    """One that is not a field of the frame is never whole in memory, and is worked out again as it is written."""

    dtype: np.dtype
    parts: Callable[[slice], Iterable[NDArray]]  # of some of the frame's rows. Each may overwrite the last
    is_stored: bool = True

    def sums(self, pieces: Sequence[Piece]) -> list[Sum]:
        found = []
        for row, rows in pieces:
            checksum = size = 0
            for part in self.parts(rows):
                checksum, size = crc32(part, checksum), size + part.nbytes
            found.append((row, checksum, size))
        return found


def sources(frame: Frame, gas: GasView) -> dict[str, Source]:
    fields, grid = frame.fields, frame.tree.grid
    cells = grid.block**grid.dimensions

    def spans(rows: slice) -> Iterator[slice]:
        starts = range(rows.start * cells, rows.stop * cells, PART_CELLS)
        return (slice(start, min(start + PART_CELLS, starts.stop)) for start in starts)

    def computed(formula: Formula, rows: slice) -> Iterator[NDArray]:
        room = np.empty(min(PART_CELLS, (rows.stop - rows.start) * cells))
        for span in spans(rows):
            with np.errstate(all="ignore"):
                part = formula(span, room[: span.stop - span.start]).astype(fields["density"].dtype, copy=False)
            yield part

    def vectors(rows: slice) -> Iterator[NDArray]:
        return (np.stack([fields[name].reshape(-1)[span] for name in MAGNETIC], axis=1) for span in spans(rows))

    found = {name: Source(values.dtype, partial(whole, values)) for name, values in fields.items()}
    found |= {name: Source(fields["density"].dtype, partial(computed, one)) for name, one in gas.computed.items()}
    if gas.is_magnetised:
        found[views.VTK_VECTOR] = Source(fields[MAGNETIC[0]].dtype, vectors, is_stored=False)
    if grid.has_voids:
        found[views.VTK_HIDDEN] = Source(np.dtype("u1"), partial(whole, views.void_flags(frame)))
    return found


def whole(values: NDArray, rows: slice) -> list[NDArray]:
    return [values[rows]]


def batches(frame: Frame) -> list[list[Piece]]:
    """Each is one thread's job. A piece is rows that follow one another: all leaves, or all parents, of one level."""
    rows, tree = frame.held(), frame.tree
    most = max(1, PIECE_BYTES // (8 * tree.grid.block**tree.grid.dimensions))
    kinds = 2 * tree.level[rows] + ~tree.leaf[rows]
    ends = (np.diff(rows, prepend=-2) > 1) | (np.diff(kinds, prepend=0) != 0) | (np.arange(len(rows)) % most == 0)
    starts = np.flatnonzero(ends).tolist()
    pieces = zip(rows[starts].tolist(), map(slice, starts, [*starts[1:], len(rows)]), strict=False)
    return [list(batch) for _, batch in groupby(pieces, lambda piece: piece[1].start // most)]


class Checksums:
    """Of one dataset, from those of all its pieces."""

    def __init__(self, sums: Iterable[Sum]) -> None:
        self.sums = sorted(sums)

    def __call__(self, rows: slice) -> int:
        """Of rows that begin and end where pieces do."""
        first, end = (bisect_left(self.sums, (row,)) for row in (rows.start, rows.stop))
        return crc32_joined(piece[1:] for piece in self.sums[first:end])
