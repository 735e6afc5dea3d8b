"""The lanes that step a tile together. `tiling` says which cell each of them owns."""

import copy
from typing import Any

import taichi as ti

from amr.device.views import Segment, Traced, evaluated
from amr.device.worker import Worker
from solvers.types import Index, Static

LANE_MASK = 1023  # tells the compiler that a lane's number is small


def ignoring_lane(stage: Any) -> Any:
    return lambda tile, lane, place: stage(tile, place)


class LaneGroup(Traced):
    """Runs stages for some of a tile's cells: at once on a GPU, and on a CPU in loops that can be vectorised."""

    def __init__(self, worker: Worker, tiling: Any, forgetful: bool) -> None:
        """A GPU's lanes keep all that follows from their places in registers, or if forgetful the places alone."""
        self.worker, self.tiling, self.parallel, self.forgetful = worker, tiling, worker.parallel, forgetful
        self.full = tiling.inner + tiling.rim == worker.space.group_threads
        if self.parallel:
            self.number = evaluated(worker.afresh(worker.group_lane) & LANE_MASK)
            outer = tiling.outer_place(evaluated(tiling.lanes - 1 - self.number))
            self.places = evaluated(tiling.place(self.number)), evaluated(outer)
            # One register holds both places, with a byte for each coordinate.
            shifts = [
                (place, axis, 16 * n + 8 * axis) for n, place in enumerate(self.places) for axis in range(tiling.axes)
            ]
            self.packed = evaluated(sum((Segment(place)[axis] + tiling.halo & 255) << at for place, axis, at in shifts))

    def anew(self, turn: Any) -> "LaneGroup":
        """The same lanes for one turn of a loop, with a zero added that no compiler can foresee.

        Or what follows from their numbers would be worked out before the loop, and spilt. `turn` is below 2^16.
        """
        group = copy.copy(self)
        if self.parallel:
            zero = evaluated(self.worker.afresh(turn) >> 16)
            group.number, group.packed = evaluated(self.number + zero & LANE_MASK), evaluated(self.packed + zero)
            group.places, group.forgetful = (group.place(False), group.place(True)), False
        return group

    def place(self, outer: bool) -> Index:
        """This lane's cell, or the one that it serves in the outer halo."""
        if not self.forgetful:
            return self.places[outer]
        packed = self.worker.afresh(self.packed)
        coordinates = [packed >> 16 * outer + 8 * axis & 255 for axis in range(self.tiling.axes)]
        return evaluated(ti.Vector([coordinate - self.tiling.halo for coordinate in coordinates]))

    @ti.func
    def on_cells(self, stages: Static, tile: Static, ring: Static) -> None:
        """Each `stage(tile, lane, place)` in turn, for the tile's cells and so many of the ring's."""
        tiling = self.tiling
        if ti.static(self.parallel):
            if tile.active & (ti.static(self.full and ring == tiling.rim) or self.number < tiling.inner + ring):
                place = self.place(False)
                for stage in ti.static(stages):
                    stage(tile, self.number, place)
        else:
            for stage in ti.static(stages):
                for row in range(tiling.side):
                    for column in range(tiling.edge):
                        stage(tile, row * tiling.edge + column, ti.Vector([column, row][: ti.static(tiling.axes)]))
                if ti.static(ring):
                    self.on_ring(stage, tile, ring)

    @ti.func
    def on_ring(self, stage: Static, tile: Static, ring: Static) -> None:
        inner = self.tiling.inner
        if ti.static(self.parallel):
            if tile.active & (inner <= self.number < inner + ring):
                stage(tile, self.number, self.place(False))
        else:
            for n in range(ring):
                stage(tile, inner + n, self.tiling.rim_place(n))

    def on_buffer(self, stage: Any, tile: Any) -> None:
        """`stage(tile, place)` for the tile's cells and all of its halo."""
        self.on_cells([ignoring_lane(stage)], tile, self.tiling.rim)
        self.on_outer_halo(stage, tile)

    @ti.func
    def on_outer_halo(self, stage: Static, tile: Static) -> None:
        """`stage(tile, place)`. The last lanes serve the outer halo, since those of the ring have the least to do."""
        tiling = self.tiling
        if ti.static(self.parallel):
            if tile.active & (tiling.lanes - tiling.outer_halo <= self.number < tiling.lanes):
                stage(tile, self.place(True))
        else:
            for n in range(tiling.outer_halo):
                stage(tile, tiling.outer_place(n))
