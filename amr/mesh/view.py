"""The mesh as device code sees it."""

import copy
from typing import Any

import taichi as ti

from amr.device import Fields, Record, Run, Table, Traced, Worker
from amr.mesh.layout import Shape
from solvers import Equations
from solvers.types import Index, Int, Point


def with_parameters(equations: Equations, values: Run) -> Any:
    """The equations, reading their parameters from device memory."""
    bound = copy.copy(equations)
    for n, name in enumerate(equations.parameters):
        setattr(bound, name, values[n])
    return bound


class Mesh(Traced):
    """Views of the pool's buffers, and the equations that its cells obey."""

    def __init__(self, worker: Worker, arrays: Any, shape: Shape, equations: Equations, constants: Run) -> None:
        self.worker, self.shape = worker, shape
        self.equations = with_parameters(equations, constants.part(shape.dimensions))
        self.aspect = constants.part(0, shape.dimensions)  # the spacing along x over that along each axis
        self.blocks = Table(arrays.blocks, shape.block_record)
        self.tree = Record(arrays.tree, shape.tree_record)
        self.space = Record(arrays.space, shape.space_record)
        self.data = Fields([getattr(arrays, f"field_{n}") for n in range(shape.fields)])

    def page(self, slot: Any, number: Any) -> Any:
        """Where a slot's page starts: 0 and 1 are the time levels, 2 the saved state and 3 the registers."""
        return self.tree.first_page + slot * self.tree.slot_size + number * self.shape.cells

    def newest(self, level: Any) -> Any:
        return (self.tree.newest >> level) & 1

    def register(self, slot: Any, substep: Any, face: Any) -> Any:
        """Where the fluxes through one of a block's faces start: lower x, upper x, lower y..."""
        return self.page(slot, 3) + (2 * face + substep) * self.shape.face_cells

    @ti.func
    def global_cell(self, slot: Int, cell: Index) -> Index:
        return self.blocks[slot].index.load() * self.shape.block + cell

    @ti.func
    def centre_of(self, slot: Int, cell: Index) -> Point:
        """In float64, whatever the run's precision."""
        spacing = self.space.spacing.load() / ti.cast(1 << self.blocks[slot].level, ti.f64)
        return self.space.lower.load() + (ti.cast(self.global_cell(slot, cell), ti.f64) + 0.5) * spacing
