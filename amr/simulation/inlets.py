"""Where along a side a discharge enters.

An inlet claims whole root cells, so that every level agrees on it. Within them the water enters where the section
carries it: in proportion to depth^(3/2) below the lowest level at which it can pass, which is that of critical flow, or
below the surface at t = 0 if that is higher.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amr.case import Case, Series
from amr.case.boundary import Side
from amr.case.stretches import faces_of, part_at, sampled_level
from amr.case.timetable import Timetable
from amr.engine.problem import Postfix
from amr.errors import InputError
from amr.expressions.operations import AXES
from amr.mesh.side_tables import ROWS_PER_DOUBLING, InletTable
from amr.simulation.far_field import SideCells, stretches
from amr.storage.tree import Reals

DOUBLINGS = 12  # below the greatest discharge, for which the shares are worked out


@dataclass(frozen=True)
class Inlet:
    where: Postfix | None
    width: float  # of the root cells that it claims; 1 in 1D
    critical_depth: float  # at the greatest discharge and the deepest place
    shares: InletTable | None = None  # if they are not even


def inlets_of(case: Case, name: str, side: Side, terrain: Sequence[Reals], timetable: Timetable) -> dict[int, Inlet]:
    """By the number of their part."""
    inlets = {}
    for number, part in enumerate(side):
        if part.kind == "discharge":
            source = part.fields["discharge"]
            times = source.times if isinstance(source, Series) else timetable.spans(case.time.end or 1)[0]
            greatest = float(np.nan_to_num(source.evaluate(t=times), posinf=0).max())
            inlets[number] = inlet_of(case, name, side, number, terrain, max(greatest, 0.0))
    return inlets


def inlet_of(case: Case, name: str, side: Side, number: int, terrain: Sequence[Reals], greatest: float) -> Inlet:
    mesh, gravity, condition = case.mesh, case.equations.gravity, side[number].where
    where: Postfix | None = condition.program if condition else None
    if mesh.dimensions == 1:
        return Inlet(where, 1.0, (greatest**2 / gravity) ** (1 / 3))
    along, finest = 1 - AXES.index(name[0]), sampled_level(case, name, mesh.max_level)
    spacing = (mesh.upper[along] - mesh.lower[along]) / mesh.cells[along]
    level = finest if case.initial["bed"].constant is not None else min(finest, len(terrain) - 1)

    roots = part_at(side, faces_of(case, name, 0)).ravel()
    claimed = roots == number
    cover = np.repeat(claimed, 2**level).astype(float)
    if not claimed.any():  # it lies between the centres of the root cells
        fine = part_at(side, faces_of(case, name, sampled_level(case, name, 30))).ravel() == number
        claimed = fine.reshape(len(roots), -1).any(axis=1) & (roots > number)
        cover = fine.reshape(len(cover), -1).mean(axis=1) * np.repeat(claimed, 2**level)
        where = within(claimed, AXES[along], mesh.lower[along], spacing)
    if not claimed.any():
        raise InputError(
            f"{case.name}: boundary.{name} has a discharge whose root cells, which are {spacing:g} wide, all belong "
            "to earlier parts. Put it before them, widen it, or raise mesh.cells."
        )

    first, last = int(claimed.argmax()) << level, (len(claimed) - int(claimed[::-1].argmax())) << level
    cells = SideCells(case, name, level, level)
    bed, cover = cells.bed(terrain)[0, first:last], cover[first:last]
    given = cells.water(cells.bed(terrain))[0, first:last]
    standing = np.maximum(given if "depth" in case.initial else given - bed, 0)
    discharges = greatest * 2.0 ** (-np.arange(DOUBLINGS * ROWS_PER_DOUBLING + 1) / ROWS_PER_DOUBLING)
    depths = carrying_depths(bed, standing, cover * math.sqrt(gravity) * spacing / 2**level, discharges)
    width, critical = float(claimed.sum() * spacing), float(depths[0, cover > 0].max())
    if greatest == 0:
        return Inlet(where, width, 0.0)
    weights = cover * depths**1.5
    weights *= (claimed.sum() << level) / weights.sum(axis=1, keepdims=True)
    if np.allclose(weights, np.repeat(claimed, 2**level)[first:last], rtol=0, atol=1e-9):
        return Inlet(where, width, critical)
    passed = np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0)))
    return Inlet(where, width, critical, InletTable(level, first, greatest, passed))


def carrying_depths(bed: Reals, standing: Reals, conveyance: Reals, discharges: Reals) -> Reals:
    """For each discharge, the least depths under one level at which sum(conveyance * depth^1.5) reaches it."""
    bed = bed - bed[conveyance > 0].min()
    low, high = np.zeros((len(discharges), 1)), bed.max() + (discharges[:, None] / conveyance.sum()) ** (2 / 3)
    for _ in range(50):
        middle = (low + high) / 2
        enough = np.maximum(middle - bed, standing) ** 1.5 @ conveyance[:, None] >= discharges[:, None]
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.maximum(high - bed, standing)


def within(claimed: NDArray[np.bool_], axis: str, lower: float, spacing: float) -> Postfix:
    """A condition that holds in some of the root cells along a side."""
    postfix: list[float | str] = [0.0]
    for cells in stretches(claimed):
        low, high = (float(lower + edge * spacing) for edge in (cells.start, cells.stop))
        postfix += [axis, low, "gt", axis, high, "lt", "and", "or"]
    return postfix
