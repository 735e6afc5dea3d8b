"""Where along a side a discharge enters, or leaves by a rating curve.

An inlet claims whole root cells, so that every level agrees on it. Within them the water enters where the section
carries it: in proportion to depth^(3/2) below the lowest level at which it can pass, which is that of critical flow, or
below the surface at t = 0 if that is higher.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case import Case, Series
from amr.case.boundary import Side
from amr.case.stretches import faces_of, part_at, sampled_level
from amr.case.survey import along_side, finite
from amr.case.timetable import Timetable
from amr.engine.problem import Postfix
from amr.errors import InputError
from amr.expressions.operations import AXES
from amr.mesh.side_tables import ROWS_PER_DOUBLING, InletTable, RatingTable
from amr.simulation.far_field import SideCells, stretches
from amr.simulation.heights import Heights
from amr.storage.tree import Reals

DOUBLINGS = 12  # below the greatest discharge, for which the shares are worked out
STAGES = 64  # at least, at which those of a rating curve are


@dataclass(frozen=True)
class Inlet:
    where: Postfix | None
    width: float  # of the root cells that it claims; 1 in 1D
    critical_depth: float  # at the greatest discharge and the deepest place
    shares: InletTable | RatingTable | None = None  # if they are not even
    speed: float = 0.0  # at most, if it is supercritical


def girth_of(case: Case, name: str) -> float:
    """The true width of a side, for each unit of the coordinate along it."""
    mesh, axis = case.mesh, AXES.index(name[0])
    place = (mesh.upper if name.endswith("upper") else mesh.lower)[axis]
    if mesh.radius:
        return math.radians(mesh.radius) * math.cos(math.radians(place * axis))
    return 2 * math.pi * place if mesh.coordinates == "cylindrical" else 1.0


def inlets_of(case: Case, name: str, side: Side, terrain: Heights, timetable: Timetable) -> dict[int, Inlet]:
    """By the number of their part."""
    inlets = {}
    for number, part in enumerate(side):
        if part.kind == "discharge":
            source = part.fields["discharge"]
            times = source.times if isinstance(source, Series) else timetable.spans(case.time.end or 1)[0]
            greatest = float(np.nan_to_num(source.evaluate(t=times), posinf=0).max())
            inlet = inlets[number] = inlet_of(case, name, side, number, terrain, max(greatest, 0.0))
            if part.is_held and (depths := finite(part.fields["depth"].evaluate(**along_side(case, name)))).any():
                inlets[number] = replace(
                    inlet, speed=greatest / (inlet.width * girth_of(case, name) * depths[depths > 0].min())
                )
        elif part.kind == "rating":
            inlets[number] = inlet_of(case, name, side, number, terrain, 0.0)
    return inlets


def inlet_of(case: Case, name: str, side: Side, number: int, terrain: Heights, greatest: float) -> Inlet:
    mesh, gravity, condition = case.mesh, case.equations.gravity, side[number].where
    where: Postfix | None = condition.program if condition else None
    rating, key = side[number].rating, f"{case.name}: boundary.{name}"
    if mesh.dimensions == 1:
        bed = SideCells(case, name, len(terrain) - 1, 0).bed(terrain)[0]
        curve = rating_table(key, rating, 0, 0, bed, np.ones(1), girth_of(case, name)) if rating else None
        return Inlet(where, 1.0, (greatest**2 / gravity) ** (1 / 3), curve)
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
            f"{key} has a {side[number].kind} whose root cells, which are {spacing:g} wide, all belong "
            "to earlier parts. Put it before them, widen it, or raise mesh.cells."
        )

    first, last = int(claimed.argmax()) << level, (len(claimed) - int(claimed[::-1].argmax())) << level
    cells = SideCells(case, name, level, level)
    bed, cover = cells.bed(terrain)[0, first:last], cover[first:last]
    width, girth = float(claimed.sum() * spacing), girth_of(case, name)
    if rating:
        return Inlet(where, width, 0.0, rating_table(key, rating, level, first, bed, cover, girth * spacing / 2**level))
    given = cells.water(cells.bed(terrain))[0, first:last]
    standing = np.maximum(given if "depth" in case.initial else given - bed, 0)
    discharges = greatest * 2.0 ** (-np.arange(DOUBLINGS * ROWS_PER_DOUBLING + 1) / ROWS_PER_DOUBLING)
    conveyance = cover * math.sqrt(gravity) * spacing / 2**level * girth
    depths = carrying_depths(bed, standing, conveyance, discharges)
    critical = float(depths[0, cover > 0].max())
    if greatest == 0:
        return Inlet(where, width, 0.0)
    weights = cover * (np.ones_like(depths) if side[number].is_held else depths**1.5)
    weights *= (claimed.sum() << level) / weights.sum(axis=1, keepdims=True)
    if np.allclose(weights, np.repeat(claimed, 2**level)[first:last], rtol=0, atol=1e-9):
        return Inlet(where, width, critical)
    passed = np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0)))
    return Inlet(where, width, critical, InletTable(level, first, greatest, passed))


def rating_table(key: str, rating: Any, level: int, first: int, bed: Reals, cover: Reals, width: float) -> RatingTable:
    """The discharge at each level is shared in proportion to depth^(5/3), as Manning's formula has it."""
    levels, flows = (rating.times, rating.values) if isinstance(rating, Series) else np.transpose(rating)
    lowest = bed[cover > 0].min()
    if levels[-1] <= lowest:
        raise InputError(
            f"{key} has a rating curve that ends at the level {levels[-1]:g}, but the bed there is at {lowest:.6g} or "
            "above. Give levels on the bed's datum, not depths."
        )
    if flows[0] > 0:
        levels, flows = np.append(min(lowest, levels[0] - 1e-6 * np.ptp(levels)), levels), np.append(0, flows)
    stages = np.union1d(levels, np.linspace(levels[0], levels[-1], STAGES))
    stages = stages[np.diff(stages, append=math.inf) > 1e-9 * np.ptp(stages)]
    weights = cover * np.maximum(np.maximum(stages, lowest + 1e-6 * np.ptp(stages))[:, None] - bed, 0) ** (5 / 3)
    weights *= (np.interp(stages, levels, flows) / (width * weights.sum(axis=1)))[:, None]
    return RatingTable(level, first, stages, np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0))))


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
