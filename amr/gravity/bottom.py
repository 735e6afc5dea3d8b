"""The bottom of a cycle: one unknown for each block of the coarsest level, by Chebyshev's iteration.

It needs no sums over the blocks, so their order cannot matter. Each block has two places for its iterates, and an
even number of iterations ends in the first.
"""

import taichi as ti

from amr.device import Traced
from amr.gravity.grids import UNTIED, Grids
from solvers.types import Int, Real

THOROUGH = 1.7  # iterations, over the root of the condition number: they leave 7% of the error


@ti.func
def iterations_for(reach: Real) -> Int:
    return 2 * ti.i32(ti.ceil(0.5 * THOROUGH * reach))


class Bottom(Traced):
    def __init__(self, grids: Grids) -> None:
        self.grids, self.mesh, self.worker, self.axes = grids, grids.mesh, grids.worker, grids.axes
        self.settings, self.depth = grids.potential.settings, grids.layout.depth

    @ti.func
    def run(self, first: Int, count: Int, iteration: Int) -> None:
        """On a stretch of the list of blocks. Jacobi's eigenvalues lie from 2 / reach^2 to 2."""
        reach = ti.cast(self.settings.reach, float)
        shrink = (reach - 1) / (reach + 1)  # of the error, in each iteration
        weight = (1 + shrink**2) * (1 + shrink ** (2 * iteration)) / (1 + shrink ** (2 * iteration + 2))
        for turn in range(self.worker.turns(count)):
            self.iterate(self.mesh.listed(first + self.worker.item(turn)), iteration, weight, 1 + 1 / reach**2)
        self.worker.barrier()

    @ti.func
    def iterate(self, slot: Int, iteration: Int, weight: Real, middle: Real) -> None:
        grids, now = self.grids, iteration & 1
        here = grids.start(slot, self.depth)
        couplings = grids.couplings(slot, ti.Vector([0] * self.axes), self.depth)
        level = -ti.cast(ti.select(grids.solve.cycles == 0, self.settings.mean_potential, 0.0), float)
        level = ti.select(grids.solve.base == 0, level, 0.0)  # from which a periodic potential gets a mean of zero
        own = ti.select(iteration > 0, grids.corrections[here + now], level)
        excess, diagonal = -grids.defects[here], 0.0
        for face in ti.static(range(2 * self.axes)):
            other, tie = ti.max(grids.neighbour(slot, face), 0), grids.tie(slot, face, self.depth)
            beside = ti.select(iteration > 0, grids.corrections[grids.start(other, self.depth) + now], level)
            coupling = couplings[face % 2][face // 2]
            excess += coupling * (ti.select(tie == UNTIED, beside, tie * own) - own)
            diagonal += coupling * (1 - ti.min(tie, 0.0))
        new = own + excess / (diagonal * middle)
        if iteration > 0:
            before = ti.select(iteration > 1, grids.corrections[here + 1 - now], level)
            new = before + weight * (new - before)
        grids.corrections[here + 1 - now] = new
