"""The pixels of a map: a level's cells, the terrain's own, or those of a chosen size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from amr.analysis.globe import turns
from amr.analysis.region import Window, extent, window_corners
from amr.analysis.snapshot import Snapshot
from amr.errors import InputError
from amr.inputs import DataFile
from amr.inputs.raster import SLACK
from amr.storage.tree import Reals

PixelSize = float | Sequence[float] | str  # one width, a width and a height, or "terrain"

TERRAIN = "terrain"
MOST_PIXELS = 2**28
MOST_ACROSS = 2**20
TILE = 512  # pixels a side that are worked out and written at once
_ROUNDING = 1e-6  # of a pixel


@dataclass(frozen=True)
class Pixels:
    """Pixels `first` to `stop` along x and y, counted from a `corner` of one."""

    corner: tuple[float, ...]
    spacing: tuple[float, ...]
    first: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def covering(cls, corners: ArrayLike, corner: ArrayLike, spacing: ArrayLike, slack: float) -> "Pixels":
        """The fewest that cover a box, but for this share of a pixel at its edges."""
        corner, spacing = np.asarray(corner, float), np.asarray(spacing, float)
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = (np.asarray(corners) - corner) / spacing
            first = np.floor(low + slack)
            stop = np.maximum(np.ceil(high - slack), first + 1)
            counts = stop - first
            if not (counts.prod() <= MOST_PIXELS and counts.max() <= MOST_ACROSS):
                raise InputError(
                    f"Pixels of {spacing[0]:.6g} x {spacing[1]:.6g} give a map of {counts[0]:.10g} x {counts[1]:.10g}, "
                    f"and the limit is {MOST_PIXELS:,} in all and {MOST_ACROSS:,} across. "
                    "Choose a larger --pixel, or a smaller --window."
                )
        return cls(tuple(corner.tolist()), tuple(spacing.tolist()), tuple(map(int, first)), tuple(map(int, stop)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - first for first, stop in zip(self.first, self.stop, strict=True))

    def edges(self, axis: int) -> Reals:
        return self.corner[axis] + np.arange(self.first[axis], self.stop[axis] + 1) * self.spacing[axis]

    def centres(self, axis: int) -> Reals:
        return self.corner[axis] + (np.arange(self.first[axis], self.stop[axis]) + 0.5) * self.spacing[axis]

    def tiles(self, from_north: bool) -> Iterator[tuple[slice, slice, "Pixels"]]:
        """The columns, the rows and the pixels of each part. Rows count from the north or from the south."""
        (width, height), (west, south) = self.shape, self.first
        for row in range(0, height, TILE):
            for column in range(0, width, TILE):
                columns, rows = slice(column, min(column + TILE, width)), slice(row, min(row + TILE, height))
                low, high = (height - rows.stop, height - rows.start) if from_north else (rows.start, rows.stop)
                tile = replace(self, first=(west + column, south + low), stop=(west + columns.stop, south + high))
                yield columns, rows, tile


def chosen_pixels(snapshot: Snapshot, pixel: PixelSize | None, level: int | None, window: Window | None) -> Pixels:
    """Those of a chosen size start at the domain's lower corner, whatever the window."""
    grid = snapshot.tree.grid
    corners = window_corners(grid, window)
    if pixel is None:
        return Pixels.covering(corners, grid.lower, grid.spacing(snapshot.region(level, window).level), _ROUNDING)
    if level is not None:
        raise InputError("Give a level or a pixel size, not both.")
    if isinstance(pixel, str) and pixel == TERRAIN:
        origin, spacing = _terrain_grid(snapshot)
        return Pixels.covering(corners, origin - spacing / 2, spacing, SLACK)
    spacing = _two_sizes(pixel)
    if (spacing > grid.width * (1 + _ROUNDING)).any():
        degrees = " On the globe its size is in degrees." * grid.is_geographic
        raise InputError(
            f"A pixel of {spacing[0]:.6g} x {spacing[1]:.6g} is larger than the domain, {extent(grid)}.{degrees}"
        )
    return Pixels.covering(corners, grid.lower, spacing, _ROUNDING)


def _two_sizes(pixel: PixelSize) -> Reals:
    sizes = np.ravel(pixel)
    if sizes.dtype.kind not in "iuf" or len(sizes) not in (1, 2) or not ((sizes > 0) & (sizes < math.inf)).all():
        raise InputError(f'A pixel\'s size must be one or two numbers above 0, or "{TERRAIN}", not {pixel!r}.')
    return np.resize(sizes, 2).astype(float)


def _terrain_grid(snapshot: Snapshot) -> tuple[Reals, Reals]:
    """The centre of one pixel of the bed's first raster, and their spacing. Older files only name that raster."""
    inputs, grid = snapshot.case.get("inputs", {}), snapshot.tree.grid
    if recorded := next((entry for entry in inputs.values() if "spacing" in entry), None):
        return np.array(recorded["origin"], float), abs(np.array(recorded["spacing"], float))

    def refusal(cause: str) -> InputError:
        subject = snapshot.path or "The snapshot"
        return InputError(f"{subject} does not record the terrain's pixels, and {cause} Give a size, as in --pixel 2.")

    bed = snapshot.case.get("initial", {}).get("bed")
    if not isinstance(bed, dict) or "file" not in bed:
        raise refusal("its case takes the bed from no raster file.")
    path, places = Path(bed["file"]), {axis: bed[f"{axis}_column"] for axis in "xy" if f"{axis}_column" in bed}
    if not path.is_file():
        raise refusal(f"its bed, {path}, is no longer there.")
    try:
        file = DataFile(path, bed.get("decimal"), tuple(bed["nodata"]) if "nodata" in bed else None, places)
        raster = file.array(grid.lower, grid.upper) if file.is_array else file.raster(2, bed.get("column"))
    except ValueError as fault:
        raise refusal(f"its bed, {path}, {fault}") from None
    hashes = inputs.get("initial.bed", {})
    if hashes and (hashes.get("sha256"), hashes.get("side_cars", "")) != (raster.sha256, raster.side_cars):
        raise refusal(f"its bed, {path}, has changed since the run.")
    shift = float(turns(grid, (raster.lower[0] + raster.upper[0]) / 2))
    return np.add(raster.origin, (shift, 0)), np.array(raster.spacing)
