"""Contour lines over a map."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from amr.analysis.plots import figure
from amr.analysis.plots.values import MOST_CELLS, finest_levels, plane_values
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion
from amr.analysis.snapshot import Snapshot
from amr.storage.tree import Reals

_NOISE = 1e-12  # of a field's size. One that varies less has no contours


class Contours:
    def __init__(self, snapshot: Snapshot, view: View, pixels: CellRegion) -> None:
        self.snapshot, self.view, self.field = snapshot, view, str(view.contour_field)
        self.region, coarsest = _around(snapshot, pixels, MOST_CELLS)
        window, cells = pixels.on(self.region.level), plane_values(snapshot, view, self.field, self.region)
        self.values = _interpolated(cells, finest_levels(snapshot, self.region), self.region.level, coarsest)
        spans = zip(window.first, window.stop, self.region.first, strict=True)
        seen = cells[tuple(slice(first - start, stop - start) for first, stop, start in spans)]
        seen = seen[np.isfinite(seen)]
        seen = np.concatenate([view.on_side(side, self.field, seen) for side in view.sides])
        self.extremes = (float(seen.min()), float(seen.max())) if seen.size else ()

    def draw(self, ax: Axes, scale: tuple[float, float]) -> str:
        """`scale` has the ends of the map's colours. Returns a line for the title."""
        note = f"contours: {figure.quantity(self.snapshot, self.view, self.field)}"
        low, high = self.extremes or (0.0, 0.0)
        varies = high - low > _NOISE * max(-low, high) and min(self.values.shape) > 1
        levels = [level for level in self._levels(scale) if low < level < high] if varies else []
        if not levels:
            return note.replace("contours:", "no contour:", 1)
        x, y = self.region.centres().values()
        cells = self.values
        if self.view.mirror:  # a column without values keeps the lines from crossing a hole round the axis
            gap = np.full((int(self.region.edges()[0][0] > 0), len(y)), np.nan)
            cells = np.concatenate([self.view.on_side(-1, self.field, cells[::-1]), gap, cells])
            x = np.concatenate([-x[::-1], np.zeros(len(gap)), x])
        values = np.ma.masked_invalid(cells.T)
        lines = ax.contour(x, y, values, levels, colors="k", linewidths=0.8, linestyles="solid", zorder=2.5)
        lines.set_path_effects([withStroke(linewidth=1.8, foreground="w", alpha=0.7)])
        for text in ax.clabel(lines, fmt="%.12g", fontsize=7, inline=False):
            text.set(path_effects=[withStroke(linewidth=2.5, foreground="w")], clip_on=True, in_layout=False)
        return note

    def _levels(self, scale: tuple[float, float]) -> Reals:
        """A count is spread evenly over the colours' scale, or else over the other field's range."""
        view = self.view
        if not isinstance(view.contours, Integral):
            return np.unique(np.asarray(view.contours, float))
        if self.field != view.field:
            extremes = self.extremes + view.contour_extremes
            scale = min(extremes), max(extremes)
        spaced = (np.geomspace if view.log and self.field == view.field else np.linspace)(*scale, view.contours + 2)
        # To a tenth of the gap or better, so that short labels are exact.
        decimals = 1 - np.floor(np.log10(np.diff(spaced)[:-1])).astype(int)
        return np.unique([round(*pair) + 0.0 for pair in zip(spaced[1:-1].tolist(), decimals.tolist(), strict=True)])


def smooth_values(
    snapshot: Snapshot, view: View, fields: Sequence[str], pixels: CellRegion, most_cells: int
) -> tuple[CellRegion, list[Reals]]:
    """Cells that cover a map, and the fields there, interpolated between the centres of the leaves."""
    region, coarsest = _around(snapshot, pixels, most_cells)
    levels, means = finest_levels(snapshot, region), (plane_values(snapshot, view, field, region) for field in fields)
    return region, [_interpolated(cells, levels, region.level, coarsest) for cells in means]


def _around(snapshot: Snapshot, pixels: CellRegion, most_cells: int) -> tuple[CellRegion, int]:
    """Cells that cover a map and fill whole cells of the coarsest level in it, and that level."""
    levels = finest_levels(snapshot, pixels)
    coarsest, finest = (min(int(level), pixels.level) for level in (levels.min(), levels.max()))
    around = _widened(pixels.on(coarsest)) if coarsest >= 0 else pixels
    while finest > coarsest and around.on(finest).size > most_cells:
        finest -= 1
    return around.on(finest), coarsest


def _widened(region: CellRegion) -> CellRegion:
    """By a cell on each side, within the domain, so that lines reach the window's edge."""
    counts = [region.grid.cells[axis] << region.level for axis in region.axes]
    stop = tuple(min(stop + 1, count) for stop, count in zip(region.stop, counts, strict=True))
    return replace(region, first=tuple(max(first - 1, 0) for first in region.first), stop=stop)


def _interpolated(cells: Reals, levels: Reals, level: int, coarsest: int) -> Reals:
    """Linear between the centres of coarser leaves. They come as plateaus, whose edges the lines would follow."""
    if level == coarsest:
        return cells
    with np.errstate(invalid="ignore"):
        means = cells.reshape(len(cells) // 2, 2, -1, 2).mean(axis=(1, 3))
        smooth = _interpolated(means, levels[::2, ::2], level - 1, coarsest)
        for _ in range(2):
            beside = np.pad(smooth, ((1, 1), (0, 0)), "edge")
            halves = [smooth + (near - smooth) / 4 for near in (beside[:-2], beside[2:])]
            smooth = np.stack(halves, axis=1).reshape(2 * len(smooth), -1).T
    return np.where((levels < level) & np.isfinite(smooth), smooth, cells)
