"""The lanes that step a tile together, and the job that they are on."""

from functools import partial
from typing import Any

import taichi as ti

from amr.device import Traced, Worker, evaluated
from amr.engine.tiling import Tiling
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide
from solvers.types import Index, Int, Static

LANE_MASK = 1023  # tells the compiler that a lane's number is small


class Kept(Traced):
    """A state that each cell's lane keeps between stages. Laid out like the window, which lets a CPU vectorise."""

    def __init__(self, worker: Worker, tiling: Tiling) -> None:
        self.tiling, self.states = tiling, worker.private(tiling.shape.fields, tiling.window)

    def __getitem__(self, place: Index) -> Any:
        return self.states[self.tiling.in_window(place)]


class Job(Traced):
    """The tile that a team steps in one turn, and in 3D the plane that it has come to."""

    plane: Any = 0

    def __init__(self, batch: Batch, tiling: Tiling, turn: Any, number: Any) -> None:
        """`number` is the block's entry in the batch, or -1 if the team has none."""
        self.batch, self.tiling, self.sweeps = batch, tiling, batch.shape.dimensions == 3
        self.active, self.entry = evaluated(number >= 0), batch[ti.max(number, 0)]
        self.corner = tiling.corner(divide(turn, tiling.tiles)[1])

    def start(self, repair: Any, halfway: Any) -> None:
        """Look up what the step needs, and make room for what each lane remembers between stages."""
        entry, worker, shape, space = self.entry, self.batch.worker, self.batch.shape, self.batch.mesh.space
        self.repair, self.halfway, self.flags = repair, halfway, evaluated(entry.flags)
        self.source, self.target = evaluated(entry.page[shape.centre]), evaluated(entry.target)
        self.dt = evaluated(ti.cast(space.dt[entry.level], worker.real))
        self.end = evaluated(ti.cast(space.now + space.dt[entry.level], worker.real))
        if worker.space.teams == 1:
            self.active = True

        kept = partial(Kept, worker, self.tiling)
        self.old = kept()
        self.lower = [kept() for _ in range(shape.dimensions)]  # states, and then fluxes
        self.within = self.net = kept()  # the loss to sources, and the whole loss so far
        if self.sweeps:
            self.net = kept()
            self.below, self.above = kept(), kept()  # primitive values
            self.top = kept()  # the state on the cell's upper face
            self.beneath = kept()  # and the same of the cell below

    def move(self, plane: Any) -> None:
        self.plane = plane

    @ti.func
    def cell(self, place: Index, rise: Static) -> Index:
        """The block's cell at a place in the tile, so many planes above the current one."""
        cell = self.corner + place
        if ti.static(self.sweeps):
            return ti.Vector([cell[0], cell[1], self.plane + rise])
        else:
            return cell


class Team(Traced):
    """Runs a stage for some of a tile's cells: at once on a GPU, and on a CPU in loops that can be vectorised."""

    def __init__(self, worker: Worker, tiling: Tiling, forgetful: bool) -> None:
        """A GPU's lanes work out their places once, and keep them in registers, unless they are to be forgetful."""
        self.worker, self.tiling, self.parallel = worker, tiling, worker.parallel
        self.full = tiling.lanes == worker.space.team_threads
        self.kept = None
        if not forgetful:
            self.kept = self.lane()

    def lane(self) -> Int:
        return evaluated(self.worker.afresh(self.worker.team_lane) & LANE_MASK) if self.kept is None else self.kept

    @ti.func
    def on_cells(self, stage: Static, job: Static, ring: Static) -> None:
        """`stage(job, lane, place)` for the tile's cells, and so many of the ring's."""
        tiling = self.tiling
        if ti.static(self.parallel):
            lane = self.lane()
            if job.active & (ti.static(self.full and ring == tiling.ring) or lane < tiling.inner + ring):
                stage(job, lane, tiling.place(lane))
        else:
            for row in range(tiling.side):
                for column in range(tiling.edge):
                    stage(job, row * tiling.edge + column, ti.Vector([column, row][: ti.static(tiling.axes)]))
            if ti.static(ring):
                self.on_ring(stage, job, ring)

    @ti.func
    def on_ring(self, stage: Static, job: Static, ring: Static) -> None:
        inner = self.tiling.inner
        if ti.static(self.parallel):
            lane = self.lane()
            if job.active & (inner <= lane < inner + ring):
                stage(job, lane, self.tiling.place(lane))
        else:
            for n in range(ring):
                stage(job, inner + n, self.tiling.ring_place(n, 1))

    @ti.func
    def on_rim(self, stage: Static, job: Static) -> None:
        """`stage(job, place)`. The last lanes serve the rim, since those of the ring have the least to do."""
        tiling = self.tiling
        if ti.static(self.parallel):
            lane = self.lane()
            if job.active & (tiling.lanes - tiling.rim <= lane < tiling.lanes):
                stage(job, tiling.rim_place(tiling.lanes - 1 - lane))
        else:
            for n in range(tiling.rim):
                stage(job, tiling.rim_place(n))
