"""The tile that a group of lanes is stepping, and what each lane remembers of its cell."""

from functools import partial
from typing import Any

import taichi as ti

from amr.device import Traced, Worker, evaluated
from amr.device.views import vector_of
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide
from amr.schemes.tiling import Tiling
from solvers.types import Index, Static

STASHED = 2  # states of each cell in a sweep. A third would leave an H200 too little cache, and lose a tenth


class LaneLocal(Traced):
    """A state that each cell's lane keeps between stages. Laid out like the buffer, which lets a CPU vectorise."""

    def __init__(self, worker: Worker, tiling: Tiling, fields: int) -> None:
        self.worker, self.tiling, self.fields = worker, tiling, fields
        self.states = worker.private(fields, tiling.buffer_cells)

    def __getitem__(self, place: Index) -> Any:
        return self.states[self.tiling.in_buffer(place)]

    def abandon(self) -> None:
        """A GPU's lane will write it before it reads it again. Its compiler cannot tell, and would hold registers."""
        if self.worker.parallel:
            self.states[0].store(vector_of([self.worker.undefined() for _ in range(self.fields)]))


class Stashed(Traced):
    """The same for the cells that have a floor, in shared memory, where a GPU's lanes have no registers to spare."""

    def __init__(self, worker: Worker, tiling: Tiling, number: int) -> None:
        fields, groups, room = tiling.layout.fields, worker.space.groups, tiling.stash
        self.tiling, self.first = tiling, worker.group * room
        self.states = worker.shared(fields * groups * (tiling.tile_room + number * room), fields, groups * room)

    def __getitem__(self, place: Index) -> Any:
        return self.states.near(self.first + self.tiling.in_stash(place), 0)


class Tile(Traced):
    """The tile that a group steps in one turn, and in 3D the plane that it has come to."""

    plane: Any = 0
    net: LaneLocal | Stashed

    def __init__(self, batch: Batch, tiling: Tiling, turn: Any, number: Any) -> None:
        """`number` is the block's entry in the batch, or -1 if the group has none."""
        self.batch, self.tiling, self.sweeps = batch, tiling, batch.layout.dimensions == 3
        self.active, self.number = evaluated(number >= 0), evaluated(ti.max(number, 0)) if batch.size > 1 else 0
        self.entry = batch[self.number]
        self.corner = tiling.corner(divide(turn, tiling.tiles)[1])

    def start(self, repair: Any) -> None:
        """Look up what the step needs, and make room for what each lane remembers between stages."""
        entry, worker, layout, space = self.entry, self.batch.worker, self.batch.layout, self.batch.mesh.space
        held = (lambda value: value) if self.sweeps and worker.parallel else evaluated  # a sweep looks them up again
        self.repair, self.flags = repair, held(entry.flags)
        self.source, self.target = held(entry.page[layout.centre]), held(entry.target)
        self.dt = evaluated(ti.cast(space.dt[entry.level], worker.real))
        self.end = evaluated(ti.cast(space.now + space.dt[entry.level], worker.real))
        if worker.space.groups == 1:
            self.active = True

        kept = partial(LaneLocal, worker, self.tiling, layout.fields)
        self.old = kept()
        self.lower = [kept() for _ in range(layout.dimensions)]  # states, and then fluxes
        self.source_loss = self.net = kept()  # the loss to sources, and the whole loss so far
        self.source_gain = kept()  # what sources have added so far
        self.finished_gain = kept() if self.sweeps and layout.diffuses else self.source_gain  # to the cell that is done
        self.pull = LaneLocal(worker, self.tiling, layout.pulls)  # g dt / 2, for gravity's work on the fluxes
        if layout.domain.is_curved or layout.domain.solid:
            self.push = kept()
        if layout.domain.solid:  # as `CutUpdate.note_push` has them
            self.cut, self.cut_below = (LaneLocal(worker, self.tiling, 2 * layout.dimensions + 2) for _ in range(2))
        if layout.diffuses:
            self.held = kept()  # a cell's loss to diffusion, or in a sweep all its other losses, across a barrier
            self.per_spacing = evaluated(worker.reciprocal(self.batch.mesh.geometry.spacing(entry.level, 0)))
        if layout.stored > layout.fields:
            self.records = LaneLocal(worker, self.tiling, layout.stored - layout.fields)
        if not worker.parallel:  # between the loops that a CPU keeps apart
            self.new, self.verdict = LaneLocal(worker, self.tiling, layout.stored), LaneLocal(worker, self.tiling, 1)
            self.inside = [kept() for _ in range(self.tiling.axes)]
        if self.sweeps:
            self.net, self.top = (
                Stashed(worker, self.tiling, n) if worker.parallel else kept() for n in range(STASHED)
            )
            self.pull_below = LaneLocal(worker, self.tiling, layout.pulls)
            self.beneath = kept()  # the state on the upper face of the cell below, where `top` has its own

    def registers(self) -> Any:
        return self.entry.registers

    def look_up(self, rise: int) -> None:
        """Find where the tile's own cells start, so many planes above the current one."""
        self.first = evaluated(self.batch.address(self.entry, self.cell(ti.Vector([0] * self.tiling.axes), rise)))

    def forget(self) -> None:
        """A GPU's compiler cannot tell that these never outlive their plane, and would hold registers for them."""
        late = [self.held, self.finished_gain] if self.batch.layout.diffuses else []
        for kept in (*self.lower, self.beneath, *late) if self.batch.worker.parallel else ():
            kept.states[0].store(ti.Vector([0.0] * self.batch.layout.fields))

    def move(self, plane: Any) -> None:
        """To a plane, from which follow the buffer's places for it and for the next ones."""
        self.plane, planes = plane, self.tiling.planes
        self.layers = [evaluated(divide(plane + (2 * planes + rise), planes)[1]) for rise in range(planes)]

    @ti.func
    def cell(self, place: Index, rise: Static) -> Index:
        """The block's cell at a place in the tile, so many planes above the current one."""
        cell = self.corner + place
        if ti.static(self.sweeps):
            return ti.Vector([cell[0], cell[1], self.plane + rise])
        else:
            return cell
