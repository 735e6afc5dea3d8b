"""A field on a plane in colours, with the mesh over it."""

from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap, LogNorm, Normalize, PowerNorm
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from amr.analysis.derived import dry_depth
from amr.analysis.globe import parallel_scale
from amr.analysis.plots import figure, terrain
from amr.analysis.plots.contours import Contours
from amr.analysis.plots.field_lines import FieldLines
from amr.analysis.plots.flow import Flow
from amr.analysis.plots.mesh import draw_mesh
from amr.analysis.plots.solid import Body
from amr.analysis.plots.values import MOST_CELLS, plane_values
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, window_corners
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import INFILTRATED, is_on_water, wet_depth
from amr.storage.tree import Reals

_LARGEST = np.array([7.0, 5.12])  # inches. That height has 1024 pixels, which most meshes' cells divide evenly
_LONGEST = 10  # a window more elongated than this is stretched
_SIGNED = ("velocity_", "momentum_", "vorticity")
_SIGNED_MAGNETIC = ("magnetic_", "current_", "div_b")

# Standard maps without the ends that would hide the mesh, or make water look like land.
_PLAIN = ListedColormap(matplotlib.colormaps["YlGnBu"](np.linspace(0, 0.87, 256)))
_TWO_SIDED = ListedColormap(matplotlib.colormaps["RdBu_r"](np.linspace(0.08, 0.92, 256)))
_WATER = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0.22, 0.85, 256)))
_TIMES = ListedColormap(matplotlib.colormaps["viridis"](np.linspace(0.2, 1, 256)))
_GROUND = ListedColormap(matplotlib.colormaps["gist_earth"](np.linspace(0.15, 0.95, 256)))
_OWN_COLOURS = {
    "bed": _GROUND,
    **dict.fromkeys(("arrival_time", "peak_time", "wet_duration"), _TIMES),
    "max_hazard": ListedColormap(matplotlib.colormaps["plasma_r"](np.linspace(0, 0.9, 256))),
    INFILTRATED: ListedColormap(matplotlib.colormaps["BuGn"](np.linspace(0.25, 0.9, 256))),
}


class MapPlot:
    def __init__(self, snapshot: Snapshot, view: View) -> None:
        self.snapshot, self.view = snapshot, view
        grid, field = snapshot.tree.grid, str(view.field)
        self.region = view.region(snapshot)
        self.lower, self.upper = (corner[list(self.region.axes)] for corner in window_corners(grid, view.window))
        self.innermost = self.lower[0]
        if view.mirror:
            self.lower[0] = -self.upper[0]
        self.aspect = 1 / float(parallel_scale(grid, (self.lower[1] + self.upper[1]) / 2))
        size = (self.upper - self.lower) * (1, self.aspect)
        self.to_scale = size.max() <= _LONGEST * size.min()
        shape = size if self.to_scale else np.maximum(size, size.max() / 4)
        self.inches = tuple(shape * (_LARGEST / shape).min())

        self.pixels = self._pixels()
        self.is_water = is_on_water(snapshot, field)
        self.cells = plane_values(snapshot, view, field, self.pixels)
        self.body = Body(snapshot, view, self.pixels) if grid.has_solid else None
        corners, inches = np.array([self.lower, self.upper]), np.array(self.inches)
        self.flow = Flow(snapshot, view, self.region, corners, inches) if view.arrows or view.streamlines else None
        self.field_lines = FieldLines(snapshot, view, self.pixels, corners, inches) if view.field_lines else None
        self.contours = Contours(snapshot, view, self.pixels) if view.contour_field else None

    @property
    def values(self) -> Reals:
        """All that the scale must hold."""
        if not self.view.mirror:
            return self.cells
        return np.concatenate([self.view.on_side(-1, str(self.view.field), self.cells[::-1]), self.cells])

    def draw(self, ax: Axes) -> None:
        view, field, (x, y) = self.view, str(self.view.field), self.pixels.edges()
        cmap, norm = self._colours()
        relief = terrain.relief(self.snapshot, field, self.pixels, view.min_depth) if self.is_water else None
        cells = self.body.underlaid(self.cells) if self.body else self.cells
        rows = np.ascontiguousarray(cells.T)  # or matplotlib transposes it twice, with its mask
        for side in view.sides:
            extent = side * x[0], side * x[-1], y[0], y[-1]
            placing: dict[str, Any] = {"origin": "lower", "extent": extent, "interpolation": "none"}
            if relief is not None:
                ax.imshow(relief.swapaxes(0, 1), **placing)
            shown = view.on_side(side, field, rows)
            image = ax.imshow(shown, cmap=cmap, norm=norm, interpolation_stage="data", **placing)
        if self.body:
            self.body.draw(ax)

        ax.set(xlim=(self.lower[0], self.upper[0]), ylim=(self.lower[1], self.upper[1]))
        ax.set_aspect(self.aspect if self.to_scale else "auto")
        ax.apply_aspect()
        inches = figure.inches(ax)
        for axis, along, length in zip((ax.xaxis, ax.yaxis), self.region.axes, inches, strict=True):
            axis.set_label_text(figure.axis_label(self.snapshot, along), parse_math=False)
            axis.set_major_locator(MaxNLocator(max(2, round(1.1 * length)), steps=[1, 2, 2.5, 5, 10]))
        ax.ticklabel_format(useOffset=False, scilimits=(-4, 8))
        notes = self._depth_note()
        notes += [self.contours.draw(ax, view.scale(self.values))] if self.contours else []
        notes += [self.field_lines.draw(ax)] if self.field_lines else []
        notes += self.flow.draw(ax) if self.flow else []
        figure.set_title(ax, self.snapshot, view, notes)
        self._draw_colour_bar(ax, image, inches[0])
        if view.mesh:
            draw_mesh(ax, self.snapshot.tree, self.region, view.finest, view.sides)

    def _depth_note(self) -> list[str]:
        """A map that leaves out shallow water says so."""
        least = wet_depth(self.snapshot.case, self.view.min_depth)
        if not self.is_water or self.view.field == INFILTRATED or least <= dry_depth(self.snapshot.equations):
            return []
        return [figure.amount(f"water deeper than {least:g}", self.snapshot.unit_labels().field("depth"))]

    def _pixels(self) -> CellRegion:
        """The coarsest level that loses nothing at the picture's resolution."""
        region, wanted = self.region, np.rint(figure.DPI * np.array(self.inches))
        if self.view.mirror:
            wanted[0] *= (self.upper[0] - self.innermost) / (2 * self.upper[0])
        while True:
            coarser = region.on(region.level - 1)
            if coarser.level < 0:  # merged root cells may overhang the domain. A row of many can do without its last
                counts = np.array(region.grid.cells)[list(region.axes)] / 2**-coarser.level
                if ((counts % 1 > 0) & (coarser.shape < wanted / 2)).any():
                    return region
                coarser = replace(coarser, stop=tuple(np.minimum(coarser.stop, counts).astype(int).tolist()))
            if (coarser.shape < wanted).any() and region.size <= MOST_CELLS:
                return region
            region = coarser

    def _colours(self) -> tuple[Colormap, Normalize]:
        view, field = self.view, str(self.view.field)
        if field == "level" and not view.log and (not view.projection or view.projection.picks_a_value):
            colours = matplotlib.colormaps[view.cmap or "YlGnBu"].resampled(view.finest + 2)
            steps = ListedColormap(colours(np.arange(view.finest + 1)))
            return steps, BoundaryNorm(np.arange(view.finest + 2) - 0.5, view.finest + 1)
        low, high = view.scale(self.values)
        reach = max(-low, high)
        both_signs = min(-low, high) > 0.02 * reach and (view.limits == (None, None) or low == -high)
        norm = LogNorm(low, high) if view.log else Normalize(low, high)
        cmap: str | Colormap = _WATER if self.is_water else _PLAIN
        if field.startswith(_SIGNED + _SIGNED_MAGNETIC * self.snapshot.is_magnetised) and both_signs:
            cmap, norm = _TWO_SIDED, Normalize(-reach, reach)
        elif field == "schlieren":
            cmap, norm = "gray_r", norm if view.log else PowerNorm(0.5, low, high)
        elif field in _OWN_COLOURS and (self.is_water or field in ("bed", "arrival_time")):
            cmap = _OWN_COLOURS[field]
        colours = matplotlib.colormaps.get_cmap(view.cmap or cmap)
        no_value = colours(0) if field == "schlieren" else "0.6"  # a gradient of zero is merely a very small one
        return colours.with_extremes(bad=(0, 0, 0, 0) if self.is_water else no_value), norm

    def _draw_colour_bar(self, ax: Axes, image: AxesImage, width: float) -> None:
        """Its ends are pointed where values lie beyond them."""
        shown = self.view.showable(self.values)
        low, high = image.get_clim()
        below, above = (shown < low).any(), (shown > high).any()
        bar = ax.figure.colorbar(
            image,
            cax=ax.inset_axes((1 + 0.12 / width, 0, 0.16 / width, 1)),
            extend=("neither", "min", "max", "both")[int(below) + 2 * int(above)],
        )
        bar.set_label(figure.quantity(self.snapshot, self.view, str(self.view.field)), parse_math=False)
        if self.view.log:
            figure.tidy_log_ticks(bar.ax.yaxis, low, high)
        elif isinstance(image.norm, BoundaryNorm):
            bar.set_ticks(range(self.view.finest + 1))
            bar.minorticks_off()
        else:
            scaled = not 1e-2 < max(-low, high) < 1e4  # only a power of ten needs mathtext, which is slow to parse
            bar.ax.ticklabel_format(axis="y", useOffset=False, useMathText=scaled, scilimits=(-3, 5))
            bar.ax.yaxis.set_offset_position("left")
