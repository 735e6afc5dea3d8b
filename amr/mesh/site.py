"""Where and when the equations are being asked, and their coefficients there.

Coefficients are needed in every cell and step, so unlike other expressions they are compiled into the kernel. Their
numbers stay in memory: only a change of an expression's form compiles anything.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import taichi as ti

from amr.device import Record, Segment, Traced, evaluated
from amr.mesh import globe
from amr.mesh.footprints import Footprints
from amr.mesh.geometry import Geometry
from amr.mesh.indexing import unit
from amr.mesh.interpreter import BINARY, UNARY
from amr.mesh.pyramid import Pyramid
from amr.mesh.tables import maps_value, raster_value, series_value
from solvers.hydrology import INLETS

# An expression in postfix order. An integer is the place in the programs of a number, or of a table's start.
# Besides an expression's operations it may have "power 2.5", and the names of a state's values, such as "w 0".
Form = tuple[str | int, ...]
Forms = Mapping[str, Form]
SINE = "sine of the latitude"
NO_STATE: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Site(Traced):
    """Nothing is worked out until the equations ask for it."""

    geometry: Geometry
    forms: Forms
    programs: Segment
    block: Record
    cell: Any
    progress: Any  # the share of the level's step that has passed
    shift: Any = 0  # in half cells, from the cell's centre
    outside: bool = False  # whether it may lie beyond a side, rather than be mirrored into the domain
    pull: Any = None  # of the gas's own gravity, which the update alone knows. A form has it as "pull 0" and so on

    def on_face(self, axis: int, side: int) -> "Site":
        return replace(self, shift=self.shift + side * unit(axis, self.geometry.layout.dimensions))

    def beside(self, cells: Any) -> "Site":
        return replace(self, cell=self.cell + cells)

    def point(self) -> Any:
        if self.outside:
            return self.geometry.centre_of(self.block, self.cell)
        return self.geometry.point_inside(self.block, 2 * self.cell + 1 + self.shift)

    def index(self) -> Any:
        """Of the cell on its level, in the domain. Both blocks at a face find the upper one."""
        geometry = self.geometry
        halves = geometry.halves_inside(self.block, 2 * self.cell + 1 + self.shift)
        return evaluated(geometry.inside(halves >> 1, geometry.cells_across(self.block.level), -1))

    def gradient(self, name: str, axis: int) -> Any:
        """Of a coefficient, from face to face."""
        rise = self.on_face(axis, 1).value(name) - self.on_face(axis, -1).value(name)
        return ti.cast(rise, float) / self.geometry.length(self.block, self.cell, axis)

    def footprints(self) -> Footprints:
        start = evaluated(ti.cast(self.value(INLETS), ti.i32))
        return Footprints(self.programs.part(start), self.geometry.layout.dimensions)

    def inlet_rates(self) -> Any:
        return self.footprints().rates(self.block.level, self.index())

    def has_inlet(self) -> Any:
        return self.footprints().is_near(self.block.level, self.index())

    def moment(self) -> Any:
        return self.geometry.space.now + self.progress * self.geometry.space.dt[self.block.level]

    def position(self) -> Any:
        return ti.cast(self.point(), float)

    def time(self) -> Any:
        return ti.cast(self.moment(), float)

    def coefficient(self, name: str, state: Mapping[str, Any] = NO_STATE) -> Any:
        return ti.cast(self.value(name, state), float)

    def value(self, name: str, state: Mapping[str, Any] = NO_STATE) -> Any:
        """In float64."""
        form, numbers = self.forms[name], self.programs
        point = evaluated(self.point()) if {"x", "y", "z", "raster", "maps"} & set(form) else None
        stack: list[Any] = []
        for item in form:
            if isinstance(item, int):
                value = numbers[item]
            elif item in ("x", "y", "z"):
                value = Segment(point)["xyz".index(item)]
            elif item == "t":
                value = self.moment()
            elif item == "series":
                value = series_value(numbers, ti.cast(stack.pop(), ti.i32), self.moment())
            elif item.startswith("pull "):
                value = ti.cast(0 if self.pull is None else Segment(self.pull)[int(item[-1])], ti.f64)
            elif item in state:
                value = ti.cast(state[item], ti.f64)
            elif item.startswith("power "):
                value = power(stack.pop(), float(item.split()[1]))
            elif item == "curve":
                value = series_value(numbers, ti.cast(stack.pop(), ti.i32), stack.pop())
            elif item == "raster":
                value = raster_value(numbers, ti.cast(stack.pop(), ti.i32), point)
            elif item == "maps":
                value = maps_value(numbers, ti.cast(stack.pop(), ti.i32), point, self.moment())
            elif item == "cells":
                start = evaluated(ti.cast(stack.pop(), ti.i32))
                pyramid = Pyramid(self.geometry, numbers.part(start + 1), evaluated(ti.cast(numbers[start], ti.i32)))
                value = pyramid.mean(self.block.level, self.index())
            elif item == SINE:
                value = globe.sine(self.geometry.latitude_of(self.block, self.cell))
            elif item == "where":
                otherwise, then, condition = stack.pop(), stack.pop(), stack.pop()
                value = ti.select(condition == 0, otherwise, then)
            elif item in UNARY:
                value = UNARY[item](stack.pop())
            else:
                right = stack.pop()
                value = BINARY[item](stack.pop(), right)
            stack.append(evaluated(value))
        return stack.pop()


def power(base: Any, exponent: float) -> Any:
    """To a multiple of a half, by products and one root."""
    value = ti.sqrt(base) if exponent % 1 else ti.cast(1, ti.f64)
    for _ in range(int(abs(exponent))):
        value = value * base
    return 1 / value if exponent < 0 else value
