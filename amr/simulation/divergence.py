"""Refusing an initial field that has a real divergence, as opposed to one that comes of putting it on a mesh."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case import Raster
from amr.case.stored import Stored
from amr.errors import InputError
from amr.simulation.cell_values import blocks_of
from amr.simulation.face_field import Faces, along, centres, divergence, inside, largest
from amr.simulation.face_values import NOISE, FaceValues, is_formula
from amr.simulation.solenoidal import project
from amr.simulation.stored_faces import is_as_stored
from amr.storage import Grid, Tree
from amr.storage.tree import Integers, Reals
from amr.support.faults import listed
from amr.support.wording import place
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC

SURVEYED = 2**18  # cells, at most, for a first look at the whole domain
EXAMINED = {1: 512, 2: 64, 3: 16}  # of the worst cells, and as many others, by the mesh's dimensions
INTERVALS = {1: 1, 2: 1024, 3: 64}  # of the trapezoid rule along each axis of their faces
# In cells, by axis. Samples that are moved by these miss the round places where formulas jump or are singular.
ASKEW = np.sqrt([2, 3, 5]) / 16
ROUNDED = 1e-4  # of the divergence's terms, for constants such as 0.866
TAILS = 1e-3  # of the field's variation, by which periodic sides may differ
DATA = 0.1  # of the variation of data, by which the projection may change them
DIGITS = 1e-6  # of the field, for data and constants of single precision


def check_field(name: str, grid: Grid, sources: Mapping[str, Any], walls: NDArray[np.bool_]) -> None:
    """Components and potential are each judged strictly if they are formulas, and otherwise as data."""
    formulas: dict[str, Any] = {}
    data: dict[str, Any] = {}
    for keys in (MAGNETIC[: grid.dimensions], POTENTIAL[{1: 3, 2: 2, 3: 0}[grid.dimensions] :]):
        group = {key: sources[key] for key in keys if key in sources}
        (formulas if all(map(is_formula, group.values())) else data).update(group)
    others = {key: source for key, source in sources.items() if key not in formulas | data and is_formula(source)}
    check_formulas(FaceValues(name, survey_grid(grid, grid.cells), formulas | others))
    if data and not is_solenoidal_file(grid, data):
        cells = np.max([cells_of_data(grid, source) for source in data.values()], axis=0)
        check_data(FaceValues(name, survey_grid(grid, cells, 8 * SURVEYED), data), walls)


def survey_grid(grid: Grid, cells: Any, most: int = SURVEYED) -> Grid:
    """The domain in whole blocks of about so many cells, which are halved until they are few enough."""
    blocks = np.ceil(np.divide(cells, grid.block)).astype(int)
    while math.prod(blocks.tolist()) * grid.block**grid.dimensions > most and blocks.max() > 1:
        blocks = -(-blocks // 2)
    return replace(grid, cells=tuple((blocks * grid.block).tolist()))


def cells_of_data(grid: Grid, source: Any) -> Reals:
    """How many would hold all their detail."""
    if isinstance(source, Stored):
        tree = source.file.snapshot.tree
        return np.rint(grid.width / tree.grid.spacing(tree.finest))
    if isinstance(source, Raster) and len(source.spacing) == grid.dimensions:
        return np.rint(grid.width / source.spacing).clip(1)
    return np.array(grid.cells, float)


def is_solenoidal_file(grid: Grid, data: Mapping[str, Any]) -> bool:
    """Whether the field is an earlier run's, and any periodic sides were that run's too."""
    if not all(map(is_as_stored, data.values())):
        return False
    file = next(iter(data.values())).file
    old = file.snapshot.tree.grid
    fits = np.array(old.periodic) & np.isclose(old.width, grid.width, rtol=DIGITS, atol=0)
    return file.is_magnetic and bool((fits >= grid.periodic).all())


def remedy(grid: Grid) -> str:
    if grid.dimensions == 1:
        return "In 1D magnetic_x must be constant. Only magnetic_y and _z, or vector_potential_y and _z, may vary."
    keys = "vector_potential_z" if grid.dimensions == 2 else "vector_potential_x, _y and _z"
    return f"Give initial.{keys} instead: the curl of a potential has no divergence."


def subject(keys: Sequence[str]) -> str:
    return listed([f"initial.{key}" for key in keys])


def check_formulas(values: FaceValues) -> None:
    grid, index = values.grid, blocks_of(values.grid, 0)
    faces = values.components(0, index)
    examine(values, faces, 0, index, others=True)
    values.add_curl(faces, 0, index)
    allowed = DIGITS * largest(faces) + TAILS * max(float(np.ptp(normal)) for normal in faces[: grid.dimensions])
    for axis in np.flatnonzero(grid.periodic).tolist():
        check_sides(values, axis, allowed)


def examine(values: FaceValues, faces: Faces, level: int, index: Integers, others: bool = False) -> None:
    """Take the flux out of the cells whose `components` seem worst, and perhaps of others, by a far finer rule."""
    if not (values.varying and values.of_formulas):
        return
    grid, spacing = values.grid, values.grid.spacing(level)
    noise, count = NOISE * largest(faces) / spacing.min(), EXAMINED[grid.dimensions]
    seeming = abs(divergence(faces, spacing)) * inside(grid, level, index)
    suspects = np.flatnonzero(seeming > noise)
    if not len(suspects):
        return
    chosen = suspects[np.argpartition(-seeming.flat[suspects], min(count, len(suspects)) - 1)[:count]]
    if others:
        chosen = np.append(chosen, suspects[(np.arange(count) * (1 + 5**0.5) / 2 % 1 * len(suspects)).astype(int)])
    block, *cell = np.unravel_index(chosen, seeming.shape)
    corners, askew = index[block] * grid.block + np.transpose(cell), ASKEW[: grid.dimensions]
    lower = grid.lower + np.maximum(corners - askew, askew / 1024) * spacing
    upper = grid.lower + np.minimum(corners + 1 + askew, (np.array(grid.cells) << level) - askew / 1024) * spacing
    terms, errors = np.stack([mean_derivative(values, key, lower, upper) for key in values.varying], axis=1)
    excess = np.nan_to_num(abs(terms.sum(axis=0)) - (errors + ROUNDED * abs(terms)).sum(axis=0) - noise)
    if excess[worst := excess.argmax()] > 0:
        keys = [key for key, term in zip(values.varying, terms[:, worst], strict=True) if term]
        raise InputError(
            f"{values.name}: the field in {subject(keys)} has a divergence of {terms[:, worst].sum():.3g} at "
            f"{place(grid.lower + (corners[worst] + 0.5) * spacing)}. {remedy(grid)}"
        )


def mean_derivative(values: FaceValues, key: str, lower: Reals, upper: Reals) -> Reals:
    """Of a component along its own axis in some boxes, and a bound on the error of that.

    The trapezoid rule errs by at most half of the sum of the second differences, even across a jump.
    """
    grid, intervals = values.grid, INTERVALS[values.grid.dimensions]
    points = values.on_boxes(key, lower, upper, np.linspace(0, 1, intervals + 1))
    with np.errstate(all="ignore"):
        normal = values.sources[key].evaluate(**dict(zip(grid.axes, points, strict=True)))
        rise, error = normal[:, 1] - normal[:, 0], np.zeros(len(lower))
        for axis in range(1, grid.dimensions):
            error += abs(np.diff(rise, 2, axis)).reshape(len(lower), -1).mean(axis=1)
        for _ in range(1, grid.dimensions):
            rise = (rise[..., :-1] + rise[..., 1:]).mean(axis=-1) / 2
    return np.array([rise, error]) / (upper - lower)[:, MAGNETIC.index(key)]


def check_sides(values: FaceValues, axis: int, allowed: float) -> None:
    """Both sides take the same rule at the same places, so its errors cancel."""
    grid, name = values.grid, values.grid.axes[axis]
    margin = ASKEW[: grid.dimensions] * grid.spacing(0) * (np.arange(grid.dimensions) != axis)
    grid = replace(grid, lower=tuple(grid.lower + margin), upper=tuple(grid.upper - margin))
    potentials = [key for key in POTENTIAL if key[-1] != name and set(grid.axes) - {name, key[-1]}]
    keys = [key for key in (MAGNETIC[axis], *potentials) if key in values.sources]
    if not (keys := [key for key in keys if name in values.sources[key].variables]):
        return
    sides, index = FaceValues(values.name, grid, values.sources), blocks_of(grid, 0)
    first, last = (index[index[:, axis] == end] for end in (0, grid.root_blocks[axis] - 1))
    sides.varying = []  # or a jump beside one side would change its rule
    lower, upper = sides.field(0, first)[axis][along(axis, [0])], sides.field(0, last)[axis][along(axis, [-1])]
    worst = np.unravel_index(abs(upper - lower).argmax(), lower.shape)
    if abs(upper - lower)[worst] > allowed:
        cell = first[worst[0]] * grid.block + worst[1:] + 0.5 * (np.arange(grid.dimensions) != axis)
        raise InputError(
            f"{values.name}: the field in {subject(keys)} does not match across the periodic sides: its {name} "
            f"component is {lower[worst]:.6g} at {place(grid.lower + cell * grid.spacing(0))}, and {upper[worst]:.6g} "
            f"opposite. Give a periodic vector_potential_* and a uniform magnetic_*, or change boundary.{name}."
        )


def check_data(values: FaceValues, walls: NDArray[np.bool_]) -> None:
    """Data have a divergence of the order of their truncation error, so only a gross one can be told."""
    grid, index = values.grid, blocks_of(values.grid, 0)
    faces = values.field(0, index)[: grid.dimensions]
    given = np.array(centres(faces))
    project(Tree.sort(grid, np.zeros(len(index), int), index)[0], faces, walls, DIGITS / max(grid.cells))
    change = ((centres(faces) - given) ** 2).sum(axis=0)
    variation = math.sqrt(sum(component.var() for component in given))
    if (mean := math.sqrt(change.mean())) > DATA * variation + DIGITS * largest(faces):
        block, *cell = np.unravel_index(change.argmax(), change.shape)
        data = {key: source for key, source in values.sources.items() if source.variables}
        keys = list(dict.fromkeys("file" if is_as_stored(source) else key for key, source in data.items()))
        sides = ", or does not match across the periodic sides" * any(grid.periodic)
        raise InputError(
            f"{values.name}: the field in {subject(keys)} has a divergence{sides}. Removing that would change it by "
            f"{mean / variation:.0%} of its variation, and most at "
            f"{place(grid.lower + (index[block] * grid.block + cell + 0.5) * grid.spacing(0))}. {remedy(grid)}"
        )
