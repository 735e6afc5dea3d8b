"""Arrows and streamlines of the velocity in a map's plane."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from amr.analysis.globe import parallel_scale
from amr.analysis.plots import figure
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, window_corners
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import has_terrain, wet_depth
from amr.errors import InputError
from amr.storage.tree import SOLID, Reals

# To the inch of the picture.
_ARROWS = 4
_SAMPLES = 60  # of the velocity, for streamlines
_STREAMLINES = 7
_SPACES = 23  # in the title

STILL = 1e-6  # of the top speed. The direction of anything slower is noise
_CHECKS = 16  # for dry land and solids, on each step of a streamline


class PlaneVector:
    """The two components of a vector, such as "velocity", that lie in a map's plane."""

    def __init__(
        self, vector: str, snapshot: Snapshot, view: View, region: CellRegion, corners: Reals, inches: Reals
    ) -> None:
        """`corners` are the window's lower and upper one."""
        self.snapshot, self.view, self.region, self.corners, self.inches = snapshot, view, region, corners, inches
        self.components = [f"{vector}_{region.grid.axes[axis]}" for axis in region.axes]

    def _lattice(self, to_the_inch: int) -> tuple[Reals, Reals, Reals, Reals]:
        """x, y and the two components, indexed [y, x], of the leaves at evenly spaced points. NaN without fluid.

        On the globe they keep the speed, and have the direction of the path in degrees.
        """
        counts = np.maximum(2, np.rint(to_the_inch * self.inches).astype(int))
        spans = zip(*self.corners, counts, strict=True)
        x, y = np.meshgrid(*(low + (high - low) * (np.arange(count) + 0.5) / count for low, high, count in spans))
        points = np.stack([x, y], axis=-1)
        wet = self._is_wet(points)
        u, v = (np.where(wet, self.sample(name, points), np.nan) for name in self.components)
        if self.region.grid.is_geographic:
            speed, heading = np.hypot(u, v), np.arctan2(v * parallel_scale(self.region.grid, y), u)
            u, v = speed * np.cos(heading), speed * np.sin(heading)
        return x, y, u, v

    def sample(self, field: str, points: Reals) -> Reals:
        if self.view.mirror:
            inside = points.copy()
            inside[..., 0] = np.maximum(abs(points[..., 0]), self.region.grid.lower[0])
            values = self.snapshot.sample(field, inside)
            return np.where(points[..., 0] < 0, self.view.on_side(-1, field, values), values)
        for axis, position in self.region.cut.items():
            points = np.insert(points, axis, position, axis=-1)
        return self.snapshot.sample(field, points)

    def _is_wet(self, points: Reals) -> NDArray[np.bool_]:
        """Not on dry land, nor in a body as it is drawn, nor in the hole round the axis of a mirrored map."""
        wet, grid = np.ones(points.shape[:-1], bool), self.region.grid
        if self.view.mirror:
            wet &= abs(points[..., 0]) >= window_corners(grid, self.view.window)[0][0]
        if grid.has_solid:
            wet &= self.sample(SOLID, points) <= 0.5
        if has_terrain(self.snapshot):
            wet &= self.sample("depth", points) > wet_depth(self.snapshot.case, self.view.min_depth)
        return wet

    def draw_streamlines(self, ax: Axes, colour: str) -> None:
        x, y, u, v = self._lattice(_SAMPLES)
        speed = np.hypot(u, v)
        top = _top(speed)
        if not top:
            return
        u, v = (np.ma.masked_where(~np.isfinite(speed) | (speed <= STILL * top), each / top) for each in (u, v))
        density = tuple(_STREAMLINES * self.inches / 30)
        heads = len(ax.patches)
        lines = ax.streamplot(x, y, u, v, density, linewidth=0.7, color=colour, arrowsize=0.7, zorder=2.4).lines
        has_gaps = has_terrain(self.snapshot) or self.region.grid.has_solid or self.view.mirror
        if has_gaps and lines.get_segments():
            lines.set_segments(self._off_land(lines.get_segments()))
        outline(lines, *ax.patches[heads:])

    def _off_land(self, lines: list[Reals]) -> list[Reals]:
        """With the pen lifted where nothing flows, since one step of a streamline can cross a dyke."""
        lines = [np.concatenate(np.linspace(line[:-1], line[1:], _CHECKS, axis=1)) for line in lines if len(line) > 1]
        points = np.concatenate(lines).clip(*self.corners)
        points[~self._is_wet(points)] = np.nan
        return np.split(points, np.cumsum([len(line) for line in lines])[:-1])


class Flow(PlaneVector):
    def __init__(self, snapshot: Snapshot, view: View, region: CellRegion, corners: Reals, inches: Reals) -> None:
        super().__init__("velocity", snapshot, view, region, corners, inches)
        try:
            snapshot.require(*self.components)
        except InputError as error:
            raise InputError(f"Arrows and streamlines need a velocity. {error}") from None
        self.name = "velocity in the plane" if region.cut else "velocity"
        self.arrows = self._lattice(_ARROWS) if view.arrows else None
        self.top_speed = max(view.top_speed, _top(np.hypot(*self.arrows[2:])) if self.arrows else 0)

    def draw(self, ax: Axes) -> list[str]:
        """Returns the last lines of the title."""
        notes = []
        if self.view.streamlines:
            self.draw_streamlines(ax, "w")
            notes.append(f"streamlines: {self.name}")
        if self.arrows:
            notes.append(self._draw_arrows(ax, *self.arrows) if self.top_speed else "no arrows: nothing moves")
        return notes

    def _draw_arrows(self, ax: Axes, x: Reals, y: Reals, u: Reals, v: Reals) -> str:
        """The top speed spans the gap between two arrows. On stretched axes they still point along the paths.

        Returns the title's last line, which leaves room for the arrow that gives the scale.
        """
        speed = np.hypot(u, v)
        moving = np.isfinite(speed) & (speed > STILL * self.top_speed)
        scale = self.top_speed * x.shape[1]  # the speed of an arrow as long as the axes are wide
        sizes: dict[str, Any] = {"scale": scale, "scale_units": "width", "width": 0.019 / self.inches[0]}
        style: dict[str, Any] = {"color": "k", "edgecolor": "w", "linewidth": 0.3, "pivot": "middle", "zorder": 3}
        arrows = ax.quiver(*(each[moving] for each in (x, y, u, v)), angles="xy", minlength=0, **sizes, **style)

        shown, (width, height) = float(f"{self.top_speed:.1g}"), figure.inches(ax)
        ax.quiverkey(arrows, shown / scale, 1 + 0.17 / height, shown, "", labelpos="E")
        unit = self.snapshot.unit_labels().field(self.components[0])
        return " " * (3 + round(_SPACES * width * shown / scale)) + figure.amount(f"{self.name}: {shown:g}", unit)


def outline(*lines: Artist) -> None:
    """So that pale lines show on any colour."""
    for artist in lines:
        artist.set_path_effects([withStroke(linewidth=1.5, foreground="0.25")])


def _top(speed: Reals) -> float:
    return float(speed[np.isfinite(speed)].max(initial=0))
