"""The acceleration in the middle of a level's next step, from the potential carried on by its rate."""

import taichi as ti

from amr.device import Traced
from amr.gravity.grids import Grids
from amr.mesh.indexing import unflatten
from amr.mesh.monitor import Monitor
from solvers.types import Int

FALLS = 8.0  # steps at a Courant number of 1 in the time 1 / sqrt(4 pi G rho), which is about half that of a free fall


class Pull(Traced):
    def __init__(self, grids: Grids, monitor: Monitor) -> None:
        self.grids, self.potential, self.monitor = grids, grids.potential, monitor
        self.mesh, self.layout, self.worker, self.axes = grids.mesh, grids.layout, grids.worker, grids.axes

    @ti.func
    def run(self, first: Int, count: Int) -> None:
        for row in range(first, first + count):
            slot = self.mesh.listed(row)
            level = self.mesh.blocks[slot].level
            self.potential.load_tiles(self.grids, row, 1, ti.cast(0.5 * self.mesh.space.dt[level], float))
            self.differentiate(slot, level)
            self.worker.barrier()

    @ti.func
    def differentiate(self, slot: Int, level: Int) -> None:
        """Also note the speeds that hold dt to the time of a free fall, and to that of a fall through a cell."""
        mesh, worker, potential = self.mesh, self.worker, self.potential
        width, aspect = mesh.geometry.spacing(level, 0), mesh.geometry.aspect.load()
        strength = ti.cast(potential.settings.strength * (FALLS * ti.f64(width)) ** 2, float)
        page, square, excess = potential.page(slot, level), 0.0, 0.0
        watched = (potential.settings.jeans > 0) & (level == mesh.tree.max_level)
        recoil = potential.settings.recoil.load()
        brake = ti.cast(ti.select(recoil == 0, recoil, recoil / potential.clock.trial_dt), float)
        for turn in range(worker.turns(self.layout.cells)):
            cell, address = unflatten(worker.item(turn), self.layout.block, self.axes), page + worker.item(turn)
            below, above = potential.rises(self.grids.in_tile(0, cell))
            fall = -0.5 * aspect * (below + above)
            mesh.pull(address).store(fall * worker.reciprocal(width) - brake)
            if ti.static(self.layout.tides):
                tide = 0.5 * aspect * (below - above)
                mesh.tide(address).store(tide * worker.reciprocal(width))
            square = ti.max(square, strength * mesh.data[address].load()[0], 2 * abs(aspect * fall).sum())
            if watched:
                excess = ti.max(excess, potential.excess(level, mesh.system.primitive(mesh.data[address].load())))
        self.monitor.note_speed(mesh.blocks[slot].children == 0, ti.bit_cast(ti.cast(ti.sqrt(square), ti.f32), ti.i32))
        if excess > 1:
            ti.atomic_max(self.monitor.record.unresolved, ti.bit_cast(ti.cast(excess, ti.f32), ti.i32))
