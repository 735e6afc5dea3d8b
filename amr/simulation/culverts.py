"""A case's culverts on its finest level."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from amr.case import Case
from amr.case.structures import Culvert
from amr.engine.problem import Region
from amr.errors import InputError
from amr.physics.culverts import CULVERT, CulvertTable
from amr.simulation.body import fluid_in
from amr.storage import Grid
from amr.storage.tree import Integers, Reals

LEAST_RADIUS, MOST_RADIUS = 1.5, 32  # of an end, in cells


def cell_lengths(grid: Grid, level: int, point: tuple[float, ...]) -> Reals:
    return grid.spacing(level) * grid.unit_length * [math.cos(math.radians(point[1])) if grid.is_geographic else 1, 1]


def length_of(culvert: Culvert, grid: Grid) -> float:
    scale = cell_lengths(grid, 0, culvert["from"]) / grid.spacing(0)
    return float(np.linalg.norm(np.subtract(culvert["to"], culvert["from"]) * scale))


def cells_around(culvert: Culvert, end: str, grid: Grid, level: int) -> Integers:
    """Those within its radius, or else within its whole width. They stop short of the other end's."""
    lengths, own = cell_lengths(grid, level, culvert[end]), grid.cell_at([culvert[end]], level)
    usual = max(culvert["barrels"] * (culvert["diameter"] or culvert["width"]), LEAST_RADIUS * lengths.max())
    radius = min(culvert["radius"] or usual, MOST_RADIUS * lengths.min(), 0.49 * length_of(culvert, grid))
    steps = np.indices([2 * MOST_RADIUS + 1] * 2).reshape(2, -1).T - MOST_RADIUS
    cells = own + steps[steps.any(axis=1)]
    near = np.linalg.norm((cells + 0.5 - grid.position(culvert[end], level)) * lengths, axis=1) <= radius
    return np.vstack([own, cells[near & ((cells >= 0) & (cells < np.array(grid.cells) << level)).all(axis=1)]])


def culvert_cells(case: Case, grid: Grid) -> list[list[Integers]]:
    culverts = case.equations.terms.get("culverts", ())
    return [[cells_around(each, end, grid, case.mesh.max_level) for end in ("from", "to")] for each in culverts]


def culvert_regions(case: Case, grid: Grid) -> Iterator[Region]:
    finest, spacing = case.mesh.max_level, grid.spacing(case.mesh.max_level)
    for cells in (end for ends in culvert_cells(case, grid) for end in ends):
        low, high = cells.min(axis=0), cells.max(axis=0) + 1
        # A coarser level tests its cells' centres, so each needs a box that is a cell wider.
        for level in range(1, finest + 1):
            extent = (high - low) * spacing + grid.spacing(level - 1)
            yield Region((1.0,), level, finest, grid.lower + (low + high) / 2 * spacing, extent)


def culvert_table(case: Case, grid: Grid, bed: Callable[[Integers], float], datum: float) -> CulvertTable | None:
    """An end keeps those of its cells whose bed is below the barrel's roof, so it stays off the embankment."""
    culverts, level, gravity = case.equations.terms.get("culverts", ()), case.mesh.max_level, case.equations.gravity
    records, listed, groups = np.zeros(len(culverts), CULVERT), list[Integers](), list[tuple[set, list[int]]]()
    for number, (culvert, ends, record) in enumerate(zip(culverts, culvert_cells(case, grid), records, strict=True)):
        key, height = f"{case.name}: equations.culverts[{number}]", culvert["diameter"] or culvert["height"]
        for side, (name, cells) in enumerate(zip(("from", "to"), ends, strict=True)):
            if not len(cells := cells[np.broadcast_to(fluid_in(case, grid, level, list(cells.T)), len(cells)) > 0]):
                raise InputError(f"{key}.{name} lies within mesh.solid. Move it out.")
            beds = np.array([bed(cell) for cell in cells])
            invert = culvert["invert"][side] if culvert["invert"] else beds.min()
            if invert + height < beds.min():
                raise InputError(
                    f"{key} has its roof at {invert + height:.6g}, but the bed at `{name}` is at {beds.min():.6g}. "
                    "Give invert as a level, like the bed, or leave it out."
                )
            record["invert"][side], record["cells"][side] = invert - datum, sum(map(len, listed))
            listed.append(cells[beds <= invert + height])
        record["cells"][2] = sum(map(len, listed))
        entrance, exit = (set(map(tuple, cells.tolist())) for cells in listed[-2:])
        if entrance & exit:
            raise InputError(f"{key} has both ends in one cell of the finest level. Raise mesh.max_level.")
        record["round"], record["width"], record["height"] = (
            bool(culvert["diameter"]),
            culvert["width"] or height,
            height,
        )
        record["barrels"], record["flap"] = culvert["barrels"], culvert["flap"]
        record["losses"] = culvert["entrance_loss"] + culvert["exit_loss"]
        record["friction"] = 2 * gravity * culvert["manning"] ** 2 * (culvert["length"] or length_of(culvert, grid))
        met = [group for group in groups if group[0] & (entrance | exit)]
        joined = (
            entrance.union(exit, *(group[0] for group in met)),
            sorted([number, *(n for group in met for n in group[1])]),
        )
        groups = [group for group in groups if group not in met] + [joined]
    return CulvertTable(records, np.concatenate(listed), [group[1] for group in groups]) if culverts else None
