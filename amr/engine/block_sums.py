"""Sums over the fluid of each leaf in a task, in a fixed order."""

import taichi as ti

from amr.device import Traced
from amr.engine.log import strands_of
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide, unflatten
from solvers.types import Int, Static


class BlockSums(Traced):
    def __init__(self, batch: Batch, width: int) -> None:
        """Of vectors that are no longer than a state."""
        self.batch, self.worker, self.width = batch, batch.worker, width
        self.strands, self.cells = strands_of(batch.layout), batch.layout.cells

    @ti.func
    def run(self, count: Int, term: Static, take: Static) -> None:
        """`term(entry, cell)` gives a cell's vector, and `take(entry, column, total)` is handed each sum in float64."""
        worker = self.worker
        strands, width = ti.static(self.strands, self.width)
        worker.barrier()
        for turn in range(worker.turns(count * strands)):
            number, strand = divide(worker.item(turn), strands)
            entry, total = self.batch[number], ti.Vector([0.0] * width)
            for n in range(ti.select(entry.children == 0, divide(self.cells - strand + strands - 1, strands)[0], 0)):
                at, volumes = strand + n * strands, self.batch.mesh.volumes
                cell = unflatten(at, self.batch.layout.block, self.batch.layout.dimensions)
                if volumes.holds_fluid(entry, cell):
                    total += volumes.weighed(entry, cell, term(entry, at))
            worker.reals.part(worker.item(turn) * width, width).store(total)
        worker.barrier()
        for turn in range(worker.turns(count * width)):
            number, column = divide(worker.item(turn), width)
            entry, total = self.batch[number], ti.f64(0.0)
            for strand in range(strands):
                total += ti.f64(worker.reals[(number * strands + strand) * width + column])
            if entry.children == 0:
                take(entry, column, total)
