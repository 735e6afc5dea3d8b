"""A field along a line, with the level of each cell in a strip below."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch
from matplotlib.ticker import MaxNLocator

from amr.analysis.globe import distances
from amr.analysis.plots import figure, terrain
from amr.analysis.plots.thinning import telling_points
from amr.analysis.plots.view import View
from amr.analysis.points import Lineout, checked_line, profile
from amr.analysis.region import cut_positions, window_corners
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import depth_field, has_terrain, wet_depth
from amr.storage.tree import Reals

_MARKED_CELLS = 150  # up to this many, each cell gets a dot
_LINE = "#1f5fa0"


class ProfilePlot:
    inches = (6.0, 3.2)

    def __init__(self, snapshot: Snapshot, view: View) -> None:
        self.snapshot, self.view = snapshot, view
        grid, field = snapshot.tree.grid, str(view.field)
        ends = np.array(window_corners(grid, view.window)) if view.line is None else checked_line(grid, view.line)
        for axis, position in cut_positions(grid, view.slice or {}).items():
            ends[:, axis] = position
        self.cells = profile(snapshot.source, field, ends)
        if view.line is None:
            axis = int(np.argmax(ends[1] - ends[0]))
            self.edges = ends[0, axis] + self.cells.edges * (ends[1, axis] - ends[0, axis])
            self.along = figure.axis_label(snapshot, axis)
        else:
            self.edges = distances(grid, ends, self.cells.edges)
            along = "distance from ({}) to ({})".format(*(", ".join(f"{x:.8g}" for x in end) for end in ends))
            self.along = figure.with_unit(along, snapshot.unit_labels().length)

        self.line, self.bed = self.cells.values, None
        if has_terrain(snapshot) and field in terrain.SURFACES:
            self.bed = profile(snapshot.source, "bed", ends).values
            depth = profile(snapshot.source, depth_field(snapshot.fields, field), ends).values
            depth = self.line - self.bed if field == "start_surface" else depth
            self.line = np.where(depth > wet_depth(snapshot.case, view.min_depth), self.line, np.nan)
        if view.mirror:
            self._mirror()

    def _mirror(self) -> None:
        """A hole round the axis becomes a cell without a value."""
        hole = int(self.edges[0] > 0)

        def doubled(field: str, values: Reals, between: float = np.nan) -> Reals:
            return np.concatenate([self.view.on_side(-1, field, values[::-1]), [between] * hole, values])

        self.edges = np.concatenate([-self.edges[::-1], self.edges[1 - hole :]])
        self.line = doubled(str(self.view.field), self.line)
        self.bed = None if self.bed is None else doubled("bed", self.bed)
        fractions = (self.edges - self.edges[0]) / np.ptp(self.edges)
        self.cells = Lineout(fractions, self.line, doubled("level", self.cells.levels, -0.5))

    @property
    def values(self) -> Reals:
        """All that the scale must hold."""
        return self.line if self.bed is None else np.concatenate([self.line, self.bed])

    def draw(self, ax: Axes) -> None:
        # From centre to centre, and level through the outer halves of the first and last cell.
        view, middles = self.view, np.convolve(np.pad(self.edges, 1, "edge"), [0.5, 0.5], "valid")
        lines = [np.pad(each, 1, "edge") for each in (self.line, self.bed) if each is not None]
        kept = telling_points(middles, *(np.where(view.has_place_for(each), each, np.nan) for each in lines))
        middles, lines = middles[kept], [each[kept] for each in lines]
        line, (low, high) = lines[0], view.scale(np.concatenate(lines))
        marker = "o" if len(self.line) <= _MARKED_CELLS else ""
        ax.plot(middles, line, color=_LINE, lw=1.2, marker=marker, ms=2.5, markevery=slice(1, -1))
        if view.log:
            ax.set_yscale("log", nonpositive="mask")
            figure.tidy_log_ticks(ax.yaxis, low, high)
        ax.set_xlim(self.edges[0], self.edges[-1])
        ax.set_ylim(*self._padded(low, high))
        if self.bed is not None:
            bed = lines[1]
            ax.fill_between(middles, bed, line, color="#b9d7ee", lw=0)
            ax.fill_between(middles, ax.get_ylim()[0], bed, facecolor="#d5c7ab", edgecolor="#7d6b4a", lw=0.6)
        ax.set_ylabel(figure.quantity(self.snapshot, view, str(view.field)), parse_math=False)
        figure.set_title(ax, self.snapshot, view)
        bottom = self._draw_levels(ax) if view.mesh and view.finest else ax
        bottom.set_xlabel(self.along, parse_math=False)
        bottom.ticklabel_format(axis="x", useOffset=False, scilimits=(-4, 8))

    def _padded(self, low: float, high: float) -> tuple[float, float]:
        """Room for the line at the ends of the scale."""
        if self.view.log:
            return low / (high / low) ** 0.04, high * (high / low) ** 0.04
        return low - 0.04 * (high - low), high + 0.04 * (high - low)

    def _draw_levels(self, ax: Axes) -> Axes:
        strip = ax.inset_axes((0, -0.26, 1, 0.22), sharex=ax)
        changes = np.flatnonzero(np.r_[True, self.cells.levels[1:] != self.cells.levels[:-1]])
        changes = changes[telling_points(self.edges[changes], self.cells.levels[changes])]
        steps = self.cells.levels[changes], np.append(self.edges[changes], self.edges[-1])
        # Axes.stairs would look for their limits, step by step.
        strip.add_artist(StepPatch(*steps, baseline=-0.5, fill=True, facecolor="0.85", lw=0))
        strip.add_artist(StepPatch(*steps, baseline=None, fill=False, color="0.25", lw=0.8))  # type: ignore[arg-type]
        strip.set(ylim=(-0.5, self.view.finest + 0.5), ylabel="level")
        strip.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
        return strip
