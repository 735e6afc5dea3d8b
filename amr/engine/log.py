"""The log: a row per root step, with the totals of the conserved fields, the books, the integrals and the readings."""

from typing import Any

import taichi as ti

from amr.mesh.layout import BlockLayout
from amr.mesh.sections import ANY_LEVEL, leaf_over, state_in
from solvers.types import Static

RUN = 16  # cells that a lane adds up
PARTS = 1280  # partial sums of one block, at most, over all its fields
INTEGRAL_STRANDS = 256  # lanes that share a block's integrals, at most
# Step, time, dt and what regrids have made. Blocks per level, sums, books, integrals, gauges and sections follow.
ROW_HEAD = 4


def row_length(layout: BlockLayout, max_level: Any, gauges: Any, sections: Any) -> Any:
    return (
        ROW_HEAD + max_level + 1 + layout.fields + layout.entries + layout.integrals + layout.gauged * gauges + sections
    )


def strands_of(layout: BlockLayout) -> int:
    """The lanes that share a block's sum."""
    return max(1, min(PARTS // layout.fields, -(-layout.cells // RUN)))


@ti.func
def append_row(state: Static) -> None:
    layout, worker, tree = state.mesh.layout, state.mesh.worker, state.mesh.tree
    control, clock, log = state.control, state.clock, state.arrays.log
    sections = 0
    if ti.static(state.config.probes):
        sections = state.probes.record.sections
    length = row_length(layout, tree.max_level, control.gauges, sections)
    start = control.rows * length
    totals = start + ROW_HEAD + tree.max_level + 1
    if worker.lane == 0:
        log.part(start, ROW_HEAD).store(ti.Vector([ti.f64(control.step), clock.time, clock.dt, clock.regrid_volume]))
        for level in range(tree.max_level + 1):
            log[start + ROW_HEAD + level] = ti.f64(tree.start[level + 1] - tree.start[level])
        log.part(totals, layout.fields).store(state.arrays.sums.part(0, layout.fields).load())
        if ti.static(layout.integrals):
            integrals = state.arrays.integrals.part(0, layout.integrals).load()
            log.part(totals + layout.fields + layout.entries, layout.integrals).store(integrals)
    state.ledger.post(log.part(totals + layout.fields))
    for turn in range(worker.turns(control.gauges)):
        gauge = worker.item(turn)
        finest = state.arrays.gauges.part(gauge * layout.dimensions, layout.dimensions).load()
        level, slot, cell = leaf_over(state.mesh, finest, ANY_LEVEL)
        reading = state.mesh.system.records.show(state_in(state.mesh, level, slot, cell))
        first = totals + layout.fields + layout.entries + layout.integrals + gauge * layout.gauged
        log.part(first, layout.gauged).store(ti.cast(reading, ti.f64))
    if ti.static(state.config.probes):
        state.probes.post(log.part(start + length - sections))
    if ti.static(state.config.has_culverts):
        worker.barrier()
        state.culverts.post(log.part(start + length), ti.select(control.seeding == 0, clock.dt, 0.0))
