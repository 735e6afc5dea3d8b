"""The faces of some blocks, from a case's `magnetic_*` and `vector_potential_*`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from amr.analysis.blocks import spread
from amr.case import Expression, Function, Raster
from amr.case.stored import Stored
from amr.errors import InputError
from amr.simulation.cell_values import ExactArray, cells_of, centres_of
from amr.simulation.face_field import LOWER, UPPER, Faces, along, divergence_terms, inside, largest, no_field, shape_of
from amr.simulation.stored_faces import stored_means, stored_slopes
from amr.storage import Grid
from amr.storage.tree import Integers, Reals
from amr.support.wording import place
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC

NOISE = 1e-12  # of the largest field
ROUGH = 1e-3  # a divergence above this share of its terms shows that the field jumps within a cell
ROUGH_PANELS = {1: 1, 2: 64, 3: 6}  # along each axis of such a cell's faces, by the mesh's dimensions
SAMPLES_AT_ONCE = 2**20


def is_formula(source: object) -> bool:
    """Whether it holds at every point, unlike data."""
    return isinstance(source, Expression | Function)


def gauss_points(panels: int) -> Reals:
    """Two in each of the equal parts of the unit interval. All have the same weight."""
    return ((np.arange(panels)[:, None] + 0.5 + np.array([-1, 1]) / np.sqrt(12)) / panels).ravel()


class FaceValues:
    """`sources` is by key of [initial], and any may be absent."""

    def __init__(self, name: str, grid: Grid, sources: Mapping[str, Any]) -> None:
        self.name, self.grid, self.sources = name, grid, sources
        self.normal = {key: sources[key] for key in MAGNETIC[: grid.dimensions] if key in sources}
        self.of_formulas = all(map(is_formula, self.normal.values()))
        self.varying = [key for key, source in self.normal.items() if key[-1] in source.variables]  # along themselves
        self.cell_means: dict[str, Callable[[int, Integers], Reals]] = {}
        for key in sources.keys() & MAGNETIC:
            if isinstance(source := sources[key], Stored):
                self.cell_means[key] = partial(stored_means, source, grid)
            elif isinstance(source, Raster) and source.tiles:
                self.cell_means[key] = ExactArray(source, grid).means
        self.rebuilt: set[str] = set()  # the keys whose faces have had to be interpolated

    def field(self, level: int, index: Integers) -> Faces:
        return self.add_curl(self.components(level, index), level, index)

    def components(self, level: int, index: Integers) -> Faces:
        faces = no_field(self.grid, len(index))
        for axis, key in enumerate(MAGNETIC):
            if key in self.cell_means:
                faces[axis] += self.from_cells(key, level, index, axis)
            elif key in self.sources:
                faces[axis] += self.means(key, level, index, [axis], panels=1 if key in self.normal else 2)
        if self.varying and self.of_formulas:
            self.resolve_jumps(faces, level, index)
        return faces

    def add_curl(self, faces: Faces, level: int, index: Integers) -> Faces:
        """By Stokes's theorem, from the means of the potential along the edges."""
        spacing = self.grid.spacing(level)
        for edge, key in enumerate(POTENTIAL):
            across = [axis for axis in range(self.grid.dimensions) if axis != edge]
            if key in self.sources and across:
                potential = self.means(key, level, index, across)
                for axis in across:
                    if potential.shape[1 + axis] > 1:  # B_x = dA_z / dy - dA_y / dz, and so on in turn
                        sign = 1 if edge == (axis + 1) % 3 else -1
                        faces[3 - edge - axis] += np.diff(potential, axis=1 + axis) / (sign * spacing[axis])
        return faces

    def evaluate(self, key: str, points: Sequence[Reals]) -> Reals:
        return self.vetted(key, self.sources[key].evaluate(**dict(zip(self.grid.axes, points, strict=True))), points)

    def vetted(self, key: str, values: Reals, points: Sequence[Reals]) -> Reals:
        if not (finite := np.isfinite(values)).all():
            value, *point = (one.flat[finite.argmin()] for one in np.broadcast_arrays(values, *points))
            raise InputError(f"{self.name}: initial.{key} is {value:g} at {place(point)}. It must be finite.")
        return values

    def means(self, key: str, level: int, index: Integers, across: Collection[int], panels: int = 1) -> Reals:
        """On the faces across some axes, and over the cells along the others. One serves where nothing varies."""
        grid, lines, averaged, within = self.grid, [], [], gauss_points(panels)
        for axis, (cells, step) in enumerate(zip(cells_of(grid, level, index), grid.spacing(level), strict=True)):
            places: np.ndarray = cells.reshape(len(index), -1, 1)
            if grid.axes[axis] not in self.sources[key].variables:
                places = places[:, 0] + 0.5
            elif axis in across:
                places = index[:, axis, None] * grid.block + np.arange(grid.block + 1)
            else:
                places = (places + within).reshape(len(index), -1)
                averaged.append(axis)
            lines.append(np.minimum(grid.lower[axis] + places * step, grid.upper[axis]))
        values = self.evaluate(key, spread(lines))
        for axis in averaged:
            first, *others = (values[along(axis, slice(n, None, len(within)))] for n in range(len(within)))
            values = sum(others, first) / len(within)
        return values

    def on_boxes(self, key: str, lower: Reals, upper: Reals, within: Reals) -> list[Reals]:
        """Points on both faces of some boxes to which a component is normal, as (box, face, *places within it)."""
        axis = MAGNETIC.index(key)
        order = [axis, *(other for other in range(self.grid.dimensions) if other != axis)]
        lines = [lower[:, [n]] + (upper - lower)[:, [n]] * ([0, 1] if n == axis else within) for n in order]
        return [spread(lines)[order.index(n)].clip(max=end) for n, end in enumerate(self.grid.upper)]

    def resolve_jumps(self, faces: Faces, level: int, index: Integers) -> None:
        """Two points misplace a jump by up to a quarter of a face, so the cells that show one take many."""
        grid, spacing = self.grid, self.grid.spacing(level)
        terms, within = divergence_terms(faces, spacing), gauss_points(ROUGH_PANELS[grid.dimensions])
        allowed = ROUGH * sum(map(abs, terms)) + NOISE * largest(faces) / spacing.min()
        rough = np.argwhere((abs(sum(terms)) > allowed) & inside(grid, level, index))
        size = SAMPLES_AT_ONCE // len(within) ** (grid.dimensions - 1)
        for cells in (rough[first : first + size] for first in range(0, len(rough), size)):
            corners = index[cells[:, 0]] * grid.block + cells[:, 1:]
            lower, upper = grid.lower + corners * spacing, grid.lower + (corners + 1) * spacing
            for key in self.normal:
                values = self.evaluate(key, self.on_boxes(key, lower, upper, within))
                axis, means = MAGNETIC.index(key), values.reshape(len(cells), 2, -1).mean(axis=-1)
                for side, part in enumerate((LOWER, UPPER)):
                    faces[axis][along(axis, part)][tuple(cells.T)] = means[:, side]

    def in_cells(self, key: str, level: int, index: Integers) -> Reals:
        return self.vetted(key, self.cell_means[key](level, index), list(centres_of(self.grid, level, index).values()))

    def from_cells(self, key: str, level: int, index: Integers, axis: int) -> Reals:
        """Each cell offers its value -/+ a slope, and a face within a block takes the mean of its two offers."""
        grid = self.grid
        if axis >= grid.dimensions:
            return self.in_cells(key, level, index)
        means, slopes = np.empty((2, *shape_of(grid, len(index))))
        known, stored = stored_slopes(self.sources[key], grid, level, index)
        if known.any():
            means[known], slopes[known] = self.in_cells(key, level, index[known]), stored
        if not known.all():
            means[~known], slopes[~known] = self.central_slopes(key, level, index[~known], axis)
            if largest([slopes[~known]]) > NOISE * largest([means]):
                self.rebuilt.add(key)
        lower, upper = means - slopes, means + slopes
        inner = (upper[along(axis, LOWER)] + lower[along(axis, UPPER)]) / 2
        inner = np.where(inside(grid, level, index)[along(axis, UPPER)], inner, upper[along(axis, LOWER)])
        return np.concatenate([lower[along(axis, [0])], inner, upper[along(axis, [-1])]], axis=1 + axis)

    def central_slopes(self, key: str, level: int, index: Integers, axis: int) -> tuple[Reals, Reals]:
        """With the means. Faces get the weights (-1, 5, 5, -1) / 8, which give the means back to fourth order."""
        block, cells, periodic = self.grid.block, self.grid.cells[axis] << level, self.grid.periodic[axis]
        near, last = np.stack([index] * 3), (cells - 1) // block
        beside = index[:, axis] + np.array([[-1], [0], [1]])
        near[..., axis] = beside % (last + 1) if periodic else beside.clip(0, last)
        distinct, rows = np.unique(np.concatenate(near), axis=0, return_inverse=True)
        values, (below, own, above) = self.in_cells(key, level, distinct).swapaxes(1, 1 + axis), rows.reshape(3, -1)
        rises = np.diff(np.concatenate([values[below, -1:], values[own], values[above, :1]], axis=1), axis=1)
        if not periodic:  # the last rise goes on across a side
            first = index[:, axis, None] * block
            nearest = (first + np.arange(block + 1)).clip(1, cells - 1) - first
            rises = rises[np.arange(len(index))[:, None], nearest.clip(0, block)] * (cells > 1)
        return values[own].swapaxes(1, 1 + axis), ((rises[:, :-1] + rises[:, 1:]) / 4).swapaxes(1, 1 + axis)
