"""The rectangles in which leaf cells and pixels overlap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import Blocks, Source
from amr.analysis.maps.pixels import Pixels
from amr.storage import volumes
from amr.storage.tree import Grid, Integers, Reals

SLIVER = 1e-3  # of a cell or a pixel, whichever is narrower. Edges that are meant to coincide may miss by this


@dataclass(frozen=True)
class Overlaps:
    """Those of some blocks with a tile, as flat arrays with an entry for each."""

    blocks: Blocks
    cell: Integers  # in the blocks' flattened values
    pixel: Integers  # in the tile's, which are indexed [x, y]
    share: Reals  # of the pixel's true area
    substantial: NDArray[np.bool_]  # more than a sliver, which must not spread a maximum or wet a pixel

    def of(self, values: NDArray) -> NDArray:
        """Each one's entry in an array over the blocks' cells."""
        return np.broadcast_to(values, self.blocks.shape).reshape(-1)[self.cell]


def overlaps(source: Source, bounds: tuple[Reals, Reals], tile: Pixels) -> Iterator[Overlaps]:
    """In batches of leaves. `bounds` has the corners of all blocks."""
    grid, edges = source.tree.grid, [tile.edges(axis) for axis in range(2)]
    low, high = np.transpose([along[[0, -1]] for along in edges])
    rows = np.flatnonzero(source.tree.leaf & ((bounds[0] < high) & (bounds[1] > low)).all(axis=1))
    for blocks in source.batches(rows):
        x, y = (_Spans.along(grid, blocks, axis, edges[axis]) for axis in range(2))
        cell, number = _enumerated((x.count[:, :, None] * y.count[:, None, :]).ravel())
        block, column, row = np.unravel_index(cell, blocks.shape)
        across, up = np.divmod(number, y.count[block, row])
        i, j = x.first[block, column] + across, y.first[block, row] + up
        pixel = x.pixel[i] * tile.shape[1] + y.pixel[j]
        yield Overlaps(blocks, cell, pixel, x.share[i] * y.share[j], x.substantial[i] & y.substantial[j])


@dataclass(frozen=True)
class _Spans:
    """Overlaps along one axis. Each (block, cell) has `count` of them, from its `first` on."""

    first: Integers
    count: Integers
    pixel: Integers
    share: Reals
    substantial: NDArray[np.bool_]

    @classmethod
    def along(cls, grid: Grid, blocks: Blocks, axis: int, edges: Reals) -> "_Spans":
        cells = blocks.cells(axis)
        low, high = volumes.cell_ends(grid, blocks.level, axis, cells.ravel())
        start = (np.searchsorted(edges, low, "right") - 1).clip(0)
        stop = np.searchsorted(edges, high).clip(max=len(edges) - 1)
        count = (stop - start).clip(0) * (cells.ravel() < grid.cells[axis] << blocks.level)
        cell, number = _enumerated(count)
        pixel = start[cell] + number
        part = np.maximum(low[cell], edges[pixel]), np.minimum(high[cell], edges[pixel + 1])
        whole = edges[pixel], edges[pixel + 1]
        length, width = part[1] - part[0], whole[1] - whole[0]
        share = length * volumes.weight(grid, axis, *part) / (width * volumes.weight(grid, axis, *whole))
        substantial = length > SLIVER * np.minimum(width, blocks.spacing[axis])
        first = count.cumsum() - count
        return cls(first.reshape(cells.shape), count.reshape(cells.shape), pixel, share, substantial)


def _enumerated(counts: Integers) -> tuple[Integers, Integers]:
    """For groups of these sizes, each member's group and its number within that: [2, 1] gives [0, 0, 1], [0, 1, 0]."""
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]
