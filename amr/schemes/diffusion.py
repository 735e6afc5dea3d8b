"""Diffusion's place in the update.

The update takes it twice, which is the midpoint rule: from the old states for the prediction, and from the predicted
ones for the step. A face's flux needs the cells around both of its own, so a sweep finishes each plane one turn late.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import taichi as ti

from amr.device import Traced, evaluated
from amr.mesh.indexing import divide
from amr.schemes.cell_diffusion import CellDiffusion, Reader
from amr.schemes.faces import Faces
from amr.schemes.tile import STASHED
from solvers.diffusion import Diffusion
from solvers.types import Index, Int, State, Static


class TileDiffusion(Traced):
    """The predicted states lie in shared memory: one plane of them, or three in a sweep."""

    def __init__(self, faces: Faces, cells: CellDiffusion) -> None:
        self.faces, self.buffer, self.mesh, self.worker = faces, faces.buffer, faces.mesh, faces.worker
        self.cells, self.physics = cells, Diffusion(self.mesh.system)
        self.sweeps, fields, tiling = self.buffer.sweeps, faces.layout.fields, faces.tiling
        first = fields * self.worker.space.groups * (tiling.tile_room + STASHED * self.sweeps * tiling.stash)
        self.predicted = self.worker.shared(first, fields, (1 + 2 * self.sweeps) * self.buffer.plane_cells)

    def plane(self, tile: Any, place: Index, rise: int, offset: int = 0) -> Any:
        """From 2 below the tile's plane to that itself. They rotate on a GPU, and move down on a CPU."""
        index, cells = self.buffer.index(place), self.buffer.plane_cells
        if self.sweeps and self.worker.parallel:
            return self.predicted.near(index + divide(tile.plane + (6 + rise), 3)[1] * cells, offset)
        return self.predicted.near(index, offset - rise * cells)

    def old_state(self, tile: Any, place: Index, step: tuple[int, ...]) -> State:
        return evaluated(self.physics.variables(self.buffer.near(tile, place, step)))

    def half_state(self, tile: Any, place: Index, step: tuple[int, ...]) -> State:
        return self.plane(tile, place, sum(step[2:]) - self.sweeps, self.buffer.offset(step)).load()

    def reader(self, state: Callable[..., State], tile: Any, place: Index) -> Reader:
        return self.cells.stencil(partial(state, tile, place))

    def keeper(self, tile: Any) -> Callable[..., None]:
        return lambda cell, flux, axis: self.faces.keep(tile, cell, flux, axis, True)

    @ti.func
    def first_gain(self, tile: Static, place: Index) -> State:
        """Of a cell in half a step."""
        gain = ti.Vector([0.0] * self.cells.width)
        if self.mesh.space.explicit != 0:
            loss, _ = self.cells.loss(self.reader(self.old_state, tile, place), tile, tile.cell(place, 0), 0, None)
            gain = -0.5 * loss
        return gain

    @ti.func
    def note(self, tile: Static, place: Index, half: State) -> None:
        for rise in ti.static((-2, -1) if self.sweeps and not self.worker.parallel else ()):
            self.plane(tile, place, rise).store(self.plane(tile, place, rise + 1).load())
        self.plane(tile, place, 0).store(self.physics.variables(half))

    @ti.func
    def loss(self, tile: Static, lane: Int, place: Index) -> State:
        """Of the cell at a place, which in a sweep is that of the plane below. A barrier must have followed `note`."""
        loss = ti.Vector([0.0] * self.cells.width)
        if self.mesh.space.explicit != 0:
            cell = tile.cell(place, -1)
            loss, number = self.cells.loss(self.reader(self.half_state, tile, place), tile, cell, 1, self.keeper(tile))
            self.cells.watch(tile.entry, cell, number, self.half_state(tile, place, ti.static((0,) * cell.n)))
        return loss
