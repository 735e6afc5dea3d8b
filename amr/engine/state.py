"""All that a worker of the persistent kernel can see. Phases and the schedule work on this."""

from typing import Any

import taichi as ti

from amr.device import Record, Traced, Worker
from amr.engine.config import KernelConfig
from amr.engine.control_cache import ControlCache
from amr.engine.ledger import Ledger
from amr.engine.probes import Probes
from amr.gravity.potential import Potential
from amr.mesh.batch import Batch
from amr.mesh.boundary import BoundaryFill
from amr.mesh.cell_formulas import RANGED, named
from amr.mesh.criteria import Criteria, Ranges
from amr.mesh.interpreter import Interpreter
from amr.mesh.monitor import Monitor
from amr.mesh.view import Mesh
from amr.mesh.walls import Walls
from amr.physics.culverts import Culverts
from amr.physics.stiff import StiffSources
from amr.physics.super_step import STAGE
from solvers.gravity import GasPart
from solvers.magnetism import Magnetism
from solvers.sources import TRACE
from solvers.types import State


class KernelState(Traced):
    def __init__(self, config: KernelConfig, worker: Worker, arrays: Any) -> None:
        axes = config.layout.dimensions
        self.config, self.constants = config, worker.near_at_hand(worker.real, config.constants)
        self.dt_over_dx = self.constants.part(config.constants - axes, axes)  # by axis, and the same on every level
        self.cache = ControlCache(worker, arrays, config.layout)
        self.control, self.clock, self.arrays = self.cache.control, self.cache.clock, self.cache.arrays
        self.mesh = Mesh(worker, self.arrays, config.model, self.constants)
        self.batch, self.monitor = Batch(self.mesh, config.batch, config.needs_wall_flux), Monitor(self.mesh, arrays)
        self.interpreter = Interpreter(arrays.programs, config.interprets)
        self.ledger = Ledger(self.batch, arrays, self.dt_over_dx, self.control)
        self.boundaries = BoundaryFill(self.batch, self.monitor, self.interpreter, arrays.inflows)
        has_walls = config.layout.diffuses and config.has_sides
        self.walls: Any = Walls(self.boundaries, arrays.walls) if has_walls else None

    @property
    def stage(self) -> Record:
        return Record(self.arrays.stage, STAGE)

    @property
    def ranges(self) -> Any:
        return Ranges(self.batch, self.arrays.ranges) if named(self.mesh.forms, RANGED) else None

    @property
    def criteria(self) -> Criteria:
        return Criteria(self.batch, self.ranges)

    @property
    def probes(self) -> Any:
        return Probes(self.mesh, self.control, self.clock, self.arrays) if self.config.probes else None

    @property
    def gravity(self) -> Any:
        return Potential(self.mesh, self.arrays, self.clock) if self.mesh.layout.gravitates else None

    @property
    def culverts(self) -> Any:
        return Culverts(self.monitor, self.arrays) if self.config.has_culverts else None

    @property
    def stiff(self) -> StiffSources:
        return StiffSources(
            self.batch, self.monitor, self.arrays, self.control.half != 0, self.control.fixed_shares != 0
        )

    @ti.func
    def scales(self) -> State:
        """For each field of a gas, a total in root cells that it would have if it were not small."""
        totals, gas = self.arrays.sums.part(0, self.mesh.layout.fields).load(), GasPart(self.mesh.system)
        scales = ti.max(abs(totals), ti.Vector([totals[0]] * totals.n) * TRACE)
        energy = gas.as_pressure(totals[gas.pressure])
        if ti.static(gas.magnetic):  # as if all the energy were the field's
            cells = self.mesh.geometry.root_cells()
            for field in ti.static(self.mesh.layout.magnetic_places):
                scales[field] = ti.sqrt(cells * energy) + cells * Magnetism(self.mesh.system).usual_field()
        for axis in ti.static(range(gas.components)):
            scales[1 + axis] = abs(totals[1 + axis]) + ti.sqrt(totals[0]) * ti.sqrt(energy)
        if ti.static(gas.swirl):
            scales[gas.swirl] = abs(totals[gas.swirl]) + ti.sqrt(totals[0]) * ti.sqrt(energy)
        if ti.static(not gas.isothermal):
            scales[gas.energy] = energy
        for field, lowest, highest in ti.static(self.mesh.system.bounds.ranges):
            scales[field] = ti.max(scales[field], totals[0] * ti.min(ti.max(-lowest, highest), 1.0))
        return scales
