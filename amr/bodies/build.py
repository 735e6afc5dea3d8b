"""Builds a body from a shape, from the finest level up."""

import numpy as np

from amr.bodies.body import Body, outline_record
from amr.bodies.cautions import cautions
from amr.bodies.lattice import CLEAR, SOLID, Lattice, Shape
from amr.bodies.levels import SHARED, coarsen, finest_level
from amr.bodies.outlines import outline_level
from amr.bodies.records import level_records, shared_records
from amr.bodies.sampling import sample
from amr.bodies.search import search
from amr.errors import InputError
from amr.storage import Grid


def build_body(shape: Shape, grid: Grid, max_level: int) -> Body:
    """The cut cells of all levels up to `max_level`. Where periodic sides differ, the lesser aperture holds."""
    if grid.dimensions < 2:
        raise InputError("mesh.solid needs a mesh of two or three dimensions.")
    found = search(shape, grid, max_level)
    samples = sample(shape, grid, max_level, Lattice.of(grid, max_level).places(found.undecided(max_level)))
    level = finest_level(found, max_level, samples)
    warnings = list(cautions(shape, level, samples))

    records = [shared_records(grid.dimensions)]
    pages = [np.repeat(np.array([[CLEAR], [SOLID]], np.int32), grid.block**grid.dimensions, axis=1)]
    outlines = [np.zeros(SHARED, outline_record(grid.dimensions))]
    outlines[0]["page"][SOLID] = outlines[0]["children"][SOLID] = SOLID
    blocks, parted = None, np.empty((0, grid.dimensions), np.int64)
    for number in reversed(range(max_level + 1)):
        if number < max_level:
            level, parted = coarsen(level)
        wide = level.widened((level.volume[SHARED:] > 0) & (level.volume[SHARED:] < 1))
        new_records, numbers = level_records(wide, sum(map(len, records)))
        blocks, new_pages = outline_level(wide, numbers, parted, blocks, sum(map(len, pages)))
        records.append(new_records)
        pages.append(new_pages)
        outlines.append(blocks.outlines)

    assert blocks is not None
    roots = blocks.numbers(blocks.lattice.places(np.arange(grid.root_blocks.prod()))).astype(np.int32)
    if (roots == SOLID).all():
        raise InputError("mesh.solid leaves no fluid in the domain. It must be true only within the body.")
    if (roots == CLEAR).all():
        warnings.append(
            "mesh.solid is nowhere solid in the domain. Check its place and units; if it is smaller than a finest "
            "cell, raise mesh.max_level or thicken it."
        )
    return Body(grid, np.concatenate(records), np.concatenate(pages), np.concatenate(outlines), roots, tuple(warnings))
