"""Reading the leaves at a point, and along a section. Places are in cells of the finest level."""

import math

import numpy as np
import taichi as ti

from amr.device import record
from amr.mesh.indexing import flatten
from solvers.types import Index, Int, Pair, Real, State, Static

ANY_LEVEL = -1


def piece_record(axes: int) -> np.dtype:
    """A straight stretch of a section. In 3D it is swept from its start along `axis`, up to `top`.

    `normal` has the length of the stretch in the case's units, and in 3D its area for each cell that it is swept.
    """
    return record("f8", "axis", "top", start=axes, step=axes, normal=axes)


@ti.func
def leaf_over(mesh: Static, finest: Index, deepest: Int) -> Pair:
    """The level, slot and cell of the leaf over a cell of the finest level, or of its ancestor on the `deepest`."""
    block = ti.static(mesh.layout.block)
    level, slot, index = 0, 0, finest // block
    for axis in ti.static(range(index.n - 1, -1, -1)):
        slot = slot * mesh.tree.root_blocks[axis] + (index[axis] >> mesh.tree.max_level)
    while (mesh.blocks[slot].children > 0) & (level != deepest):
        level += 1
        slot = mesh.blocks[slot].children + flatten((index >> (mesh.tree.max_level - level)) & 1, 2)
    return level, slot, (finest >> (mesh.tree.max_level - level)) % block


@ti.func
def state_in(mesh: Static, level: Int, slot: Int, cell: Index) -> State:
    return mesh.store[mesh.page(slot, mesh.newest(level)) + flatten(cell, mesh.layout.block)].load()


@ti.func
def flow_across(mesh: Static, piece: Static, wanted: Int) -> Real:
    """The flux of the first field through a piece, in the leaves of one level or of any. Each is met once."""
    axes = ti.static(mesh.layout.dimensions)
    start, step, cells = piece.start.load(), piece.step.load(), mesh.geometry.cells_across(mesh.tree.max_level)
    swept, total, rows_left = ti.Vector(list(range(axes))) == ti.i32(piece.axis), ti.f64(0.0), True
    while rows_left:
        finest, done, row, top = (
            ti.math.clamp(ti.floor(start, ti.i32), 0, cells - 1),
            ti.f64(0.0),
            ti.f64(0.0),
            piece.top,
        )
        while (done < 1) & ((finest >= 0) & (finest < cells)).all():
            level, slot, cell = leaf_over(mesh, finest, wanted)
            size = 1 << (mesh.tree.max_level - level)
            low = finest & -size
            exits = ti.select(step == 0, math.inf, (ti.select(step > 0, low + size, low) - start) / step)
            end = ti.max(done, ti.min(exits.min(), 1.0))
            met = (wanted == ANY_LEVEL) | ((wanted == level) & (mesh.blocks[slot].children == 0))
            if met & mesh.volumes.holds_fluid(mesh.blocks[slot], cell):
                system = mesh.at(mesh.blocks[slot], cell)
                w = system.primitive(state_in(mesh, level, slot, cell))
                for axis in ti.static(range(axes)):
                    flux = mesh.volumes.across(mesh.blocks[slot], cell, system.flux(w, axis), axis)
                    row += (end - done) * piece.normal[axis] * ti.f64(flux[0])
            top = ti.min(top, ti.select(swept, ti.cast(low + size, ti.f64), math.inf).min())
            within = ti.math.clamp(ti.floor(start + end * step, ti.i32), low, low + size - 1)
            within = ti.select(step > 0, ti.max(within, finest), ti.select(step < 0, ti.min(within, finest), finest))
            finest, done = ti.select(exits <= end, ti.select(step > 0, low + size, low - 1), within), end
        if ti.static(axes == 3):
            row *= top - ti.select(swept, start, 0.0).sum()
            start = ti.select(swept, top, start)
        total, rows_left = total + row, top < piece.top
    return total
