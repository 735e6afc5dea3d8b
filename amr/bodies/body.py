"""A solid body on every level of a mesh, in the tables that the device reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.storage import Grid


def cut_record(dimensions: int) -> np.dtype:
    """One cell. Faces come in the order lower x, upper x, lower y and so on."""
    faces = (2 * dimensions,)
    return np.dtype(
        [
            ("volume", np.float64),  # the share that is fluid
            ("master", np.float64),  # the face across which a small cell hands on what it cannot hold, or -1
            ("small", np.float64),  # a bit for each face across which lies a cell whose master this is
            ("drag", np.float64),  # of a no-slip wall, in 1 / dx^2 and per whole cell
            ("aperture", np.float64, faces),
            ("open", np.float64, faces),  # the aperture, capped to the volume of a small cell that has no master
        ]
    )


def outline_record(dimensions: int) -> np.dtype:
    """One block."""
    return np.dtype(
        [
            ("donor", np.int32),  # its cell with the most fluid
            ("pinned", np.int32),  # whether it must be refined, since a wall parts the fluid within a cell
            ("page", np.int32, (3**dimensions,)),  # its neighbours' and its own, by direction
            ("children", np.int32, (2**dimensions,)),
        ]
    )


@dataclass(frozen=True, eq=False)
class Body:
    """Record, page and outline 0 stand for all that is clear of the body, and 1 for all that is within it."""

    grid: Grid
    records: np.ndarray
    pages: NDArray[np.int32]  # (n, block**D): the record of each cell of a block, x varying fastest
    outlines: np.ndarray
    roots: NDArray[np.int32]  # the outline of each root block, x varying fastest
    warnings: tuple[str, ...]

    def outline_of(self, level: ArrayLike, index: ArrayLike) -> NDArray[np.int32]:
        """The numbers of the outlines of blocks, from their levels (n,) and their indices (n, D) on them."""
        indices = np.asarray(index, np.int64).reshape(-1, self.grid.dimensions)
        levels = np.broadcast_to(np.asarray(level, np.int64), len(indices))
        numbers = self.roots[np.ravel_multi_index(tuple(indices.T >> levels), tuple(self.grid.root_blocks), order="F")]
        for shift in reversed(range(levels.max(initial=0))):
            child = (indices >> shift & 1) @ (1 << np.arange(self.grid.dimensions))
            numbers = np.where(levels > shift, self.outlines["children"][numbers, child], numbers)
        return numbers

    def records_at(self, level: int, cells: ArrayLike) -> np.ndarray:
        """The records of cells (n, D) of one level. Those past the domain's sides are clear."""
        grid = self.grid
        places = np.asarray(cells, np.int64).reshape(-1, grid.dimensions)
        inside = ((places >= 0) & (places < np.array(grid.cells, np.int64) << level)).all(axis=1)
        blocks, within = np.divmod((places.T * inside).T, grid.block)
        pages = self.outlines["page"][self.outline_of(level, blocks), 3**grid.dimensions // 2]
        return self.records[self.pages[pages, within @ grid.block ** np.arange(grid.dimensions)] * inside]
