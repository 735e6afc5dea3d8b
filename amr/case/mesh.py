"""The [mesh] table: the domain, the root level, the block size and the number of levels."""

import math
from functools import partial
from statistics import mode
from typing import Annotated, Any

from amr.case.maps import map_projection, outline, settle_axes
from amr.case.scope import DERIVED, Scope, TomlTable, read
from amr.case.self_gravity import blocks_for_multigrid
from amr.case.settings import WENO_BLOCK
from amr.case.solid import Solid, solid_shape
from amr.case.values import as_list, choice, integer, per_axis, point, real
from amr.storage.tree import CURVATURES, GEOGRAPHIC
from amr.support.faults import MissingKey, Undecided
from amr.support.limits import MAX_BLOCK_CELLS, MAX_FINEST_CELLS, MAX_LATITUDE, MAX_LEVEL, MAX_ROOT_CELLS
from amr.support.spelling import loosely

NEAR = 0.1  # the share by which cells may miss the spacing of a raster for the sake of larger blocks
EARTH_RADIUS = 6371008.8  # in metres: the mean of the three semi-axes of WGS 84
PREFERRED_BLOCK = 16
DEFAULT_BLOCKS = sorted(range(4, 65, 2), key=lambda size: abs(math.log(size / PREFERRED_BLOCK)))


def count_axes(mesh: Any) -> int | None:
    """The length that most of the mesh's lists agree on, so that the odd one is blamed."""
    lists = [mesh[key] for key in ("lower", "upper", "cells") if key in mesh] if isinstance(mesh, dict) else []
    lengths = [len(as_list(entries)) for entries in lists if 1 <= len(as_list(entries)) <= 3]
    return mode(lengths) if lengths else None


def lower_corner(value: Any, scope: Scope) -> tuple[float, ...]:
    settle_axes(scope)
    return like_mesh(outline(scope).lower, scope) if value is DERIVED else point(value, scope)


def like_mesh(values: tuple[float, ...], scope: Scope) -> tuple[float, ...]:
    if len(values) != scope.dimensions:
        raise MissingKey(f"The raster gives it only for {len(values)} axes.")
    return values


def upper_corner(value: Any, scope: Scope) -> tuple[float, ...]:
    upper = like_mesh(outline(scope).upper, scope) if value is DERIVED else point(value, scope)
    if scope.is_geographic and upper[0] < scope["mesh.lower"][0]:  # eastwards across the date line, or Greenwich
        upper = (upper[0] + 360, *upper[1:])
    for axis, low, high in zip(scope.axes, scope["mesh.lower"], upper, strict=True):
        if not 0 < high - low < math.inf:
            raise ValueError(f"must be above mesh.lower by a finite width, but {axis} runs from {low} to {high}.")
    return upper


def cells_for_raster(scope: Scope) -> list[int]:
    """Root cells that bring the finest level near the raster's spacing, and that a good block size divides."""
    spacing, mesh = like_mesh(outline(scope).spacing, scope), scope.document.get("mesh", {})
    try:
        level = integer(mesh.get("max_level", 0), scope, most=MAX_LEVEL)
        block = integer(mesh["block"], scope, least=4, most=MAX_BLOCK_CELLS) if "block" in mesh else None
    except ValueError:
        raise Undecided from None
    sides = zip(scope["mesh.lower"], scope["mesh.upper"], spacing, strict=True)
    ideal = [min((high - low) / step / 2**level, MAX_FINEST_CELLS) for low, high, step in sides]
    exact = [(size, 1e-9) for size in DEFAULT_BLOCKS if 8 <= size <= 32]
    for size, tolerance in [(block, math.inf)] if block else [*exact, (16, NEAR), (8, NEAR), (4, math.inf)]:
        cells = [size * max(1, round(count / size)) for count in ideal]
        if all(abs(count - wanted) <= tolerance * count for count, wanted in zip(cells, ideal, strict=True)):
            break
    return cells


def root_cells(value: Any, scope: Scope) -> tuple[int, ...]:
    value = cells_for_raster(scope) if value is DERIVED else value
    cells = per_axis(value, scope, partial(integer, least=1, most=MAX_FINEST_CELLS))
    if math.prod(cells) > MAX_ROOT_CELLS:
        raise ValueError(
            f"asks for {math.prod(cells):.3g} root cells, and the limit is {MAX_ROOT_CELLS}. "
            "Use fewer, and raise mesh.max_level."
        )
    return cells


def nearest_counts(cells: tuple[int, ...], blocks: list[int]) -> str:
    """The nearest counts below and above `cells` that one of `blocks` divides."""
    above = min(([count + -count % size for count in cells] for size in blocks), key=sum)
    below = [[count - count % size for count in cells] for size in blocks if size <= min(cells)]
    return f"{max(below, key=sum)} or {above}" if below else f"{above}"


def written_as(entry: Any, word: str) -> bool:
    return isinstance(entry, str) and loosely(entry) == word


def periodic_counts(scope: Scope) -> tuple[int, ...]:
    """The cells along those axes that the later table of boundaries makes periodic."""
    sides = given if isinstance(given := scope.document.get("boundary"), dict) else {}
    kinds = (sides.get(f"{axis}_upper", sides.get(axis, sides.get("default"))) for axis in scope.axes)
    kinds = (as_list(kind)[0] if kind else None for kind in kinds)
    words = [kind.get("kind") if isinstance(kind, dict) else kind for kind in kinds]
    return tuple(count for count, word in zip(scope["mesh.cells"], words, strict=True) if written_as(word, "periodic"))


def default_block(scope: Scope) -> int:
    """One that divides all counts if there is any, and else only the periodic ones."""
    scheme, periodic = scope.document.get("scheme"), periodic_counts(scope)
    least = WENO_BLOCK if isinstance(scheme, dict) and written_as(scheme.get("reconstruction"), "weno") else 0
    if isinstance(equations := scope.document.get("equations"), dict) and "self_gravity" in equations:
        for size in blocks_for_multigrid(scope.dimensions):
            if size >= least and math.gcd(*scope["mesh.cells"]) % size == 0:
                return size
    for counts, smallest in (scope["mesh.cells"], least), (periodic, least), (periodic, 0):
        for size in DEFAULT_BLOCKS:
            if size >= smallest and math.gcd(*counts) % size == 0:
                return size
    raise ValueError(
        f"has no default, since no even size from 4 to 64 divides the cells along the periodic axes, {list(periodic)}. "
        f"Make those {nearest_counts(periodic, DEFAULT_BLOCKS)}."
    )


def block_size(value: Any, scope: Scope) -> int:
    if value is DERIVED:
        return default_block(scope)
    size = integer(value, scope, least=4)
    if size % 2:
        raise ValueError(f"must be even, not {size}.")
    if size**scope.dimensions > MAX_BLOCK_CELLS:
        raise ValueError(f"gives blocks of {size}^{scope.dimensions} cells, and the limit is {MAX_BLOCK_CELLS}.")
    if math.gcd(*(periodic := periodic_counts(scope))) % size:
        raise ValueError(
            f"must divide the cells along the periodic axes, but {size} does not divide {list(periodic)}. "
            f"Leave it out, or make those {nearest_counts(periodic, [size])}."
        )
    return size


def coordinate_system(value: Any, scope: Scope) -> str:
    name = choice(value, scope, CURVATURES)
    if name == GEOGRAPHIC:
        check_on_globe(scope["mesh.lower"], scope["mesh.upper"])
    elif name != "cartesian":
        if scope.dimensions > (most := 3 - CURVATURES[name]):
            axes = "x for the radius" + ", and perhaps y along the axis" * (most == 2)
            raise ValueError(f"is {name}, which has only {axes}. The mesh is {scope.dimensions}D.")
        if (inner := scope["mesh.lower"][0]) < 0:
            raise ValueError(f"is {name}, so x is a radius, but mesh.lower starts it at {inner:g}. Start at 0 or more.")
    return name


def check_on_globe(lower: tuple[float, ...], upper: tuple[float, ...]) -> None:
    if len(lower) != 2:
        raise ValueError(f"is geographic, which has x for longitude and y for latitude. The mesh is {len(lower)}D.")
    if lower[0] < -360 or upper[0] > 720 or upper[0] - lower[0] > 360 + 1e-9:
        raise ValueError(
            f"is geographic, but x runs from {lower[0]:.12g} to {upper[0]:.12g}. "
            "Give longitudes in degrees, at most once round the globe."
        )
    if max(-lower[1], upper[1]) > MAX_LATITUDE:
        raise ValueError(
            f"is geographic, but y runs from {lower[1]:.12g} to {upper[1]:.12g}. "
            f"Give latitudes in degrees, within {MAX_LATITUDE} of the equator: the poles are left out."
        )


def globe_radius(value: Any, scope: Scope) -> float | None:
    if value is DERIVED:
        return EARTH_RADIUS if scope.is_geographic else None
    if not scope.is_geographic:
        raise ValueError('needs mesh.coordinates = "geographic".')
    return real(value, scope, above=0)


def finest_level(value: Any, scope: Scope) -> int:
    level = integer(value, scope, most=MAX_LEVEL)
    cells = scope["mesh.cells"]
    deepest = (MAX_FINEST_CELLS // max(cells)).bit_length() - 1
    if level > deepest:
        raise ValueError(f"must be at most {deepest}, not {level}: the finest level must have under 2^30 cells a side.")
    for axis, low, high, count in zip(scope.axes, scope["mesh.lower"], scope["mesh.upper"], cells, strict=True):
        if (high - low) / (count << level) < 4 * math.ulp(max(abs(low), abs(high))):
            raise ValueError(f"gives cells too small for float64 to tell apart in {axis}. Move the origin nearer.")
    return level


class MeshTable(TomlTable):
    crs: Annotated[str | None, read(map_projection)] = None
    lower: Annotated[tuple[float, ...], read(lower_corner)] = DERIVED
    upper: Annotated[tuple[float, ...], read(upper_corner)] = DERIVED
    cells: Annotated[tuple[int, ...], read(root_cells)] = DERIVED
    block: Annotated[int, read(block_size)] = DERIVED
    max_level: Annotated[int, read(finest_level)] = 0
    coordinates: Annotated[str, read(coordinate_system)] = "cartesian"
    radius: Annotated[float | None, read(globe_radius)] = DERIVED
    solid: Annotated[Solid | None, read(solid_shape)] = None

    @property
    def dimensions(self) -> int:
        return len(self.cells)
