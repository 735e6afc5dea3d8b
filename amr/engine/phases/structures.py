"""The phases of water's inlets, pumps and culverts."""

import taichi as ti

from amr.engine.phase import Phase, Reads
from amr.mesh.footprints import Footprints
from solvers.types import Static


class ReadDischarges(Phase):
    """Work out what each inlet and pump gives in the middle of the root step, which all levels then agree on."""

    reads, purpose = Reads.LIST, "update"

    def choose(self) -> None:
        self.on_items(0, 1, False)

    def footprints(self) -> Footprints:
        return self.mesh.at(self.mesh.blocks[0], 0).site.footprints()

    @ti.func
    def run(self, share: Static) -> None:
        table, nowhere = self.footprints(), ti.Vector([ti.f64(0.0)] * self.layout.dimensions)
        for turn in range(self.worker.turns(share.count * ti.i32(table.head.count))):
            inlet = table.inlets[self.worker.item(turn)]
            inlet.discharge = self.state.interpreter.evaluate(ti.i32(inlet.program), nowhere, self.mesh.space.middle)


class PassCulverts(Phase):
    """After a step of the finest level. One lane serves each group of culverts that share cells."""

    reads, purpose = Reads.LIST, "update"

    def choose(self) -> None:
        self.on_items(0, ti.select(self.control.level == self.tree.max_level, self.state.culverts.groups[1], 0), False)

    @ti.func
    def run(self, share: Static) -> None:
        for turn in range(self.worker.turns(share.count)):
            self.state.culverts.run(share.first + self.worker.item(turn), self.control.turn[self.tree.max_level] == 0)
