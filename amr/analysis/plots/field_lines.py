"""Magnetic field lines over a map: contours of the flux function in 2D, and streamlines on a slice of a 3D mesh."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from amr.analysis.plots.contours import smooth_values
from amr.analysis.plots.flow import STILL, PlaneVector, outline
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, field_means
from amr.analysis.snapshot import Snapshot
from amr.storage.gas import MAGNETIC
from amr.storage.tree import Reals

_COLOUR = "#fff04d"
_LINES = 16  # an even number, so that none lies midway, where a field of two opposite parts may be flat
_MARGIN = 0.1  # of the flux between two lines. Nearer to an extreme, a line could follow the noise of an empty region
_MOST_CELLS = 1_500_000
_SHORTEST = 0.3  # inches, of a line that gets an arrowhead


class FieldLines(PlaneVector):
    def __init__(self, snapshot: Snapshot, view: View, pixels: CellRegion, corners: Reals, inches: Reals) -> None:
        super().__init__("magnetic", snapshot, view, pixels, corners, inches)
        normal = MAGNETIC[next(iter(pixels.cut), 2)]
        sizes = {name: abs(field_means(snapshot.source, name, pixels)).max() for name in MAGNETIC}
        self.obstacle = ""
        if not np.isfinite(list(sizes.values())).all():
            self.obstacle = "the field is not finite"
        elif max(sizes[name] for name in self.components) <= STILL * sizes[normal]:
            self.obstacle = "no field in the plane"
        self.flux = 0.0  # the range of the flux function in the window
        if not self.obstacle and not pixels.cut:
            self._find_flux()

    def draw(self, ax: Axes) -> str:
        """Returns a line for the title."""
        if self.obstacle:
            return f"no field lines: {self.obstacle}"
        if self.region.cut:
            self.draw_streamlines(ax, _COLOUR)
            return "yellow lines: magnetic field in the plane"
        gap = max(self.flux, self.view.top_flux) / _LINES
        levels = gap * (np.arange(_LINES) - (_LINES - 1) / 2)
        levels = levels[abs(levels) < self.flux / 2 - _MARGIN * gap]
        if not levels.size:
            return "no field lines: too little flux"
        lines = ax.contour(*self.points, self.potential.T, levels, colors=_COLOUR, linewidths=0.7, linestyles="solid")
        lines.set_zorder(2.4)
        heads = [self._arrowhead(line) for level in lines.allsegs for line in level if len(line) > 1]
        outline(lines, *(ax.add_patch(head) for head in heads if head))
        return "yellow lines: magnetic field"

    def _find_flux(self) -> None:
        """At the cells' centres and on their rim. Its range in the window is centred on 0."""
        region, (b_x, b_y) = smooth_values(self.snapshot, self.view, self.components, self.region, _MOST_CELLS)
        spacing = region.grid.spacing(region.level)
        potential = flux_function(b_x, b_y, *spacing)
        potential = np.pad(potential, 1, "edge")
        for end, side in ((0, -0.5), (-1, 0.5)):
            potential[end] -= side * spacing[0] * np.pad(b_y[end], 1, "edge")
            potential[:, end] += side * spacing[1] * np.pad(b_x[:, end], 1, "edge")
        self.points = [np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]] for edges in region.edges()]
        seen = potential
        for along, low, high in zip(self.points, *self.corners, strict=True):
            seen = _between(seen, along, low, high).T
        self.flux, self.potential = float(np.ptp(seen)), potential - (seen.min() + seen.max()) / 2

    def _arrowhead(self, line: Reals) -> FancyArrowPatch | None:
        """Halfway along the part of a line that is in sight, pointing as the field does."""
        lower, upper = self.corners
        starts, steps = line[:-1], np.diff(line, axis=0)
        seen = ((starts >= lower) & (starts <= upper)).all(axis=1)
        lengths = np.hypot(*(steps / (upper - lower) * self.inches).T) * seen
        if lengths.sum() < _SHORTEST:
            return None
        middle = np.searchsorted(lengths.cumsum(), lengths.sum() / 2)
        start, step = starts[middle], steps[middle]
        way = np.sign(step @ [self.sample(name, start) for name in self.components])
        ends = tuple(start), tuple(start + 0.01 * way * step / lengths[middle])
        style = {"shrinkA": 0, "shrinkB": 0, "mutation_scale": 7, "linewidth": 0.7, "zorder": 2.4}
        return FancyArrowPatch(*ends, arrowstyle="-|>", color=_COLOUR, **style)  # type: ignore[arg-type]


def flux_function(b_x: Reals, b_y: Reals, dx: float, dy: float) -> Reals:
    """A at the cells' centres, such that B = (dA/dy, -dA/dx) as nearly as can be. All are indexed [x, y].

    From cell to cell A rises by the trapezium rule. For the means of faces without a divergence, every path gives the
    same sum. Across levels it does not quite, so A is fitted by least squares, which leaves no streaks. That is
    Poisson's equation with Neumann sides, which the Fourier transform of its mirror images solves.
    """
    slope_x, slope_y = -(b_y[1:] + b_y[:-1]) / 2, (b_x[:, 1:] + b_x[:, :-1]) / 2
    laplacian = np.diff(slope_x, axis=0, prepend=0, append=0) / dx + np.diff(slope_y, axis=1, prepend=0, append=0) / dy
    nx, ny = laplacian.shape
    modes = np.fft.rfft2(np.pad(laplacian, ((0, nx), (0, ny)), "symmetric"))
    k_x, k_y = 2 / dx * np.sin(np.pi * np.fft.fftfreq(2 * nx)), 2 / dy * np.sin(np.pi * np.fft.rfftfreq(2 * ny))
    squares = k_x[:, None] ** 2 + k_y**2
    squares[0, 0] = np.inf
    return np.fft.irfft2(-modes / squares)[:nx, :ny]


def _between(values: Reals, points: Reals, low: float, high: float) -> Reals:
    """The rows whose points lie between two ends, and a row interpolated at each end."""
    places = np.interp([low, high], points, np.arange(len(points)))
    below = np.minimum(places.astype(int), len(points) - 2)
    ends = values[below] + (places - below)[:, None] * (values[below + 1] - values[below])
    return np.concatenate([values[(points > low) & (points < high)], ends])
