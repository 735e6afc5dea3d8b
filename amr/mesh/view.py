"""The mesh as device code sees it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Fields, Record, Segment, Table, Traced, Worker, fingerprint
from amr.device.views import Places
from amr.mesh.fields import Auxiliary, Role
from amr.mesh.geometry import Geometry
from amr.mesh.layout import SWEEP, BlockLayout
from amr.mesh.pyramid import Paged
from amr.mesh.site import Forms, Site
from amr.mesh.volumes import Volumes
from solvers.self_gravity import FIRST_PULL
from solvers.system import System


@dataclass(frozen=True)
class Model:
    """What every kernel is compiled for."""

    layout: BlockLayout
    real: np.dtype
    system: System
    forms: Forms  # of the equations' coefficients
    auxiliary: type[Auxiliary]

    @cached_property
    def fingerprint(self) -> str | None:
        return fingerprint((self.layout, self.real, self.system.compiled_in(), self.forms, self.auxiliary))


class Mesh(Traced):
    """Views of the pool's buffers, and the equations that its cells obey."""

    def __init__(self, worker: Worker, arrays: Any, model: Model, constants: Segment) -> None:
        """`constants` holds the spacing along x over that along each axis, then the equations' parameters."""
        self.worker, self.forms, self.programs = worker, model.forms, arrays.programs
        self.arrays = arrays
        self.layout = layout = model.layout
        self.system = model.system.varied(values=SimpleNamespace(**vars(model.system.values)))
        for n, (holder, name) in enumerate(self.system.variables()):
            setattr(holder, name, constants[layout.dimensions + n])
        self.blocks = Table(arrays.blocks, layout.block_record)
        self.tree = Record(arrays.tree, layout.tree_record)
        self.space = Record(arrays.space, layout.space_record)
        self.sweep = Record(arrays.sweep, SWEEP)
        self.geometry = Geometry(layout, self.tree, self.space, constants.part(0, layout.dimensions))
        self.volumes = Volumes(self.geometry, arrays)
        paged = layout.shared and layout.has_auxiliary
        means = Paged(arrays.auxiliary, arrays.auxiliary_pages) if paged else arrays.auxiliary
        self.auxiliary = model.auxiliary(self.geometry, means)

        def view(places: Iterable[int]) -> Fields:
            return Fields([getattr(arrays, f"field_{n}") for n in places])

        self.store, self.data, self.booked = (view(range(n)) for n in (layout.stored, layout.fields, layout.booked))
        self.records, self.slopes = view(layout.places(Role.RECORD)), view(layout.places(Role.SLOPE))

    def at(self, block: Record, cell: Any, progress: Any = 0, pull: Any = None) -> System:
        """The equations in a cell, when a share of its level's step has passed."""
        return self.system.varied(site=Site(self.geometry, self.forms, self.programs, block, cell, progress, pull=pull))

    def field_along(self, axis: int, address: Any) -> Places:
        """A cell's magnetic field along one of the mesh's axes, and its slope."""
        return Places([*self.data[address].only(self.layout.magnetic + axis).items, self.slopes[address].items[axis]])

    def pull(self, address: Any) -> Places:
        """Of the gas's own gravity in a cell."""
        return self.records[address].only(FIRST_PULL, self.layout.dimensions)

    def tide(self, address: Any) -> Places:
        """Its rise from the cell's centre to the upper faces."""
        return self.records[address].only(FIRST_PULL + self.layout.dimensions, self.layout.dimensions)

    def berth(self, slot: Any) -> Any:
        """Where a slot's cells lie in the arrays. Blocks of which a rank has no copy all have the first."""
        return self.arrays.berths[ti.max(slot, 0)] if self.layout.shared else slot

    def tenant(self, berth: Any) -> Any:
        """The slot whose cells lie there."""
        return self.arrays.tenants[berth] if self.layout.shared else berth

    def listed(self, row: Any) -> Any:
        """A slot in the list of the blocks whose cells a phase works on. A rank has a list of its own."""
        return self.arrays.assigned[row] if self.layout.shared else self.blocks[row].listed

    def first_cell(self, slot: Any) -> Any:
        """In the arrays that have one value for each cell."""
        return self.berth(slot) * self.layout.cells

    def page(self, slot: Any, number: Any) -> Any:
        """Where a slot's page starts: 0 and 1 are the time levels, 2 the saved state and 3 the registers."""
        return self.tree.first_page + self.berth(slot) * self.tree.slot_size + number * self.layout.cells

    def newest(self, level: Any) -> Any:
        return (self.tree.newest >> level) & 1

    def stage_page(self, slot: Any, number: int) -> Any:
        """Where a super-step keeps the state that it began with (0), and its first stage (1)."""
        return self.page(slot, 3 + number) + 2 * self.layout.surface

    def surplus_page(self, slot: Any) -> Any:
        """Where a small cut cell leaves what it cannot hold."""
        return self.stage_page(slot, 2 * self.layout.diffuses)

    def register(self, slot: Any, substep: Any, face: Any) -> Any:
        """Where the fluxes through one of a block's faces start: lower x, upper x, lower y..."""
        return self.page(slot, 3) + substep * self.layout.surface + face * self.layout.face_cells
