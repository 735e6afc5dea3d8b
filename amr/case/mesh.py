"""The [mesh] table: the domain, the root level, the block size and the number of levels."""

import math
from functools import partial
from statistics import mode
from typing import Annotated, Any

from amr.case.scope import DERIVED, Scope, TomlTable, read
from amr.case.solid import Solid, solid_shape
from amr.case.sources import outline, settle_axes
from amr.case.values import as_list, integer, per_axis, point
from amr.support.faults import MissingKey, Undecided
from amr.support.limits import MAX_BLOCK_CELLS, MAX_FINEST_CELLS, MAX_LEVEL, MAX_ROOT_CELLS

NEAR = 0.1  # the share by which cells may miss the spacing of a raster for the sake of larger blocks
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


def block_size(value: Any, scope: Scope) -> int:
    if value is DERIVED:
        cells = scope["mesh.cells"]
        for size in DEFAULT_BLOCKS:
            if math.gcd(*cells) % size == 0:
                return size
        raise ValueError(
            f"has no default, since no even size from 4 to 64 divides mesh.cells = {list(cells)}. "
            f"Set mesh.cells to {nearest_counts(cells, DEFAULT_BLOCKS)}."
        )
    size = integer(value, scope, least=4)
    if size % 2:
        raise ValueError(f"must be even, not {size}.")
    if size**scope.dimensions > MAX_BLOCK_CELLS:
        raise ValueError(f"gives blocks of {size}^{scope.dimensions} cells, and the limit is {MAX_BLOCK_CELLS}.")
    cells = scope["mesh.cells"]
    if math.gcd(*cells) % size:
        raise ValueError(
            f"must divide mesh.cells, but {size} does not divide {list(cells)}. "
            f"Leave it out, or set mesh.cells to {nearest_counts(cells, [size])}."
        )
    return size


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
    lower: Annotated[tuple[float, ...], read(lower_corner)] = DERIVED
    upper: Annotated[tuple[float, ...], read(upper_corner)] = DERIVED
    cells: Annotated[tuple[int, ...], read(root_cells)] = DERIVED
    block: Annotated[int, read(block_size)] = DERIVED
    max_level: Annotated[int, read(finest_level)] = 0
    solid: Annotated[Solid | None, read(solid_shape)] = None

    @property
    def dimensions(self) -> int:
        return len(self.cells)
