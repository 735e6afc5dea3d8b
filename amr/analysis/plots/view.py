"""What to show in a plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import matplotlib
import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.analysis.projection import Projection
from amr.analysis.region import CellRegion, Slice, Window, cut_positions
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import check_min_depth, has_terrain
from amr.errors import InputError
from amr.storage.tree import Reals

_USUAL_CONTOURS, _MOST_CONTOURS = 8, 100
_ODD = ("velocity_x", "momentum_x", "velocity_phi", "momentum_phi", "vorticity")  # their sign changes across the axis


@dataclass(frozen=True)
class View:
    field: str | None = None  # by default the first
    slice: Slice | None = None  # by default, in 3D, the middle of z
    window: Window | None = None
    line: ArrayLike | None = None  # start and end of a profile
    log: bool = False
    limits: tuple[float | None, float | None] = (None, None)
    cmap: str | None = None
    mesh: bool = True
    project: str | None = None  # an axis
    reduce: str | None = None
    weight: str | None = None
    arrows: bool = False
    streamlines: bool = False
    contours: int | Sequence[float] | None = None  # a count, or their values
    contour_field: str | None = None  # by default the one that is shown
    mirror: bool = False  # about the axis of a curved mesh
    # So that all frames of a film share them: a level that the key must reach, and values that the scales must hold.
    finest: int = 0
    extremes: tuple[float, ...] = ()
    contour_extremes: tuple[float, ...] = ()
    top_speed: float = 0.0
    min_depth: float | None = None  # of water that is drawn. By default the case's
    field_lines: bool = False
    top_flux: float = 0.0  # which spaces the field lines of all frames of a film alike

    def __post_init__(self) -> None:
        low, high = self.limits
        if any(limit is not None and not np.isfinite(limit) for limit in self.limits):
            raise InputError(f"The limits {low} and {high} must be finite.")
        if low is not None and high is not None and not low < high:
            raise InputError(f"The limits {low:g} and {high:g} leave no range. Give the lower one first.")
        if self.log and any(limit is not None and limit <= 0 for limit in self.limits):
            raise InputError("A log scale needs limits above zero.")
        if isinstance(self.cmap, str) and self.cmap not in matplotlib.colormaps:
            raise InputError(f"There is no colour map {self.cmap!r}. Try viridis, magma, RdBu_r or gray.")
        if self.line is not None and (self.slice or self.window):
            raise InputError("A line sets its own place and extent: leave out the slice and the window.")
        if self.projection and self.line is not None:
            raise InputError("Give a line or a projection, not both.")
        if self.projection and (self.arrows or self.streamlines):
            raise InputError("Arrows and streamlines need a slice: a projection has no one velocity at a point.")
        if self.projection and self.field_lines:
            raise InputError("Field lines need a slice: a projection has no one magnetic field at a point.")
        if self.contours is not None:
            _check_contours(self.contours)
        check_min_depth(self.min_depth)

    @property
    def projection(self) -> Projection | None:
        return Projection.asked(self.project, self.reduce, self.weight)

    @property
    def sides(self) -> tuple[int, ...]:
        """The signs of x in the parts of the picture."""
        return (1, -1) if self.mirror else (1,)

    def on_side(self, side: int, field: str, values: Reals) -> Reals:
        """As they show there. Vectors have the components that they have in a plane through the axis."""
        return 0 - values if side < 0 and field in _ODD else values

    def of(self, snapshot: Snapshot) -> "View":
        """The view with its defaults filled in."""
        grid, cut = snapshot.tree.grid, self.slice or {}
        if not cut and self.line is None and grid.dimensions == 3 and not self.projection:
            cut = {"z": (grid.lower[2] + grid.upper[2]) / 2}
        positions = cut_positions(grid, cut)
        if self.mirror and not grid.curvature:
            kind = "geographic" if grid.is_geographic else "Cartesian"
            raise InputError(f"Only a cylindrical or spherical mesh has an axis to mirror about, and this is {kind}.")
        if self.mirror and (self.line is not None or 0 in positions):
            raise InputError("Only a map or a profile along r can be mirrored. Leave out the line or the slice in r.")
        check_min_depth(self.min_depth, has_terrain(snapshot))
        field = self.field or snapshot.fields[0]
        snapshot.require(field)
        view = replace(self, field=field, slice=cut, finest=max(self.finest, snapshot.tree.finest))
        if self.projection:
            view.region(snapshot)
            snapshot.require(*self.projection.weights)
        if self.contours is not None or self.contour_field is not None:
            contours = _USUAL_CONTOURS if self.contours is None else self.contours
            view = replace(view, contours=contours, contour_field=self.contour_field or field)
            snapshot.require(str(view.contour_field))
        overlays = {"Arrows": view.arrows, "Streamlines": view.streamlines, "Contours": view.contour_field}
        if self.field_lines and not snapshot.is_magnetised:
            raise InputError(
                f"Field lines need a magnetic field, and {snapshot.path or 'the snapshot'} has none: "
                'it is not from a case with kind = "mhd". For lines along a velocity, ask for streamlines.'
            )
        for name, asked in (overlays | {"Field lines": view.field_lines}).items():
            if asked and view.is_profile(snapshot):
                raise InputError(f"{name} need a map of a plane, and this is a profile along a line.")
        return view

    def region(self, snapshot: Snapshot) -> CellRegion:
        """The finest cells that cover a map."""
        along = self.projection.axis if self.projection else None
        return CellRegion.covering(snapshot.tree.grid, snapshot.tree.finest, self.window, self.slice, along)

    def is_profile(self, snapshot: Snapshot) -> bool:
        return self.line is not None or snapshot.tree.grid.dimensions - len(self.slice or {}) == 1

    def has_place_for(self, values: Reals) -> NDArray[np.bool_]:
        return np.isfinite(values) & (values > 0) if self.log else np.isfinite(values)

    def showable(self, values: Reals) -> Reals:
        """The values that the scale has a place for."""
        values = np.append(values, self.extremes) if self.extremes else values.ravel("K")
        placed = self.has_place_for(values)
        return values if placed.all() else values[placed]

    def scale(self, values: Reals) -> tuple[float, float]:
        """The ends of the scale: the limits where given, otherwise the values' own."""
        shown = self.showable(values)
        if self.log and not shown.size and None in self.limits:
            raise InputError(f"{self.field} has no positive value here, so it has no log scale.")
        low, high = (float(shown.min()), float(shown.max())) if shown.size else (0.0, 1.0)
        given_low, given_high = self.limits
        low, high = low if given_low is None else given_low, high if given_high is None else given_high
        if high - low > 1e-12 * max(abs(low), abs(high)):
            return low, high
        if given_low is not None:
            return low, low + (0.1 * abs(low) or 1)
        margin = 0.1 * abs(high) or 1
        return high - margin, high if given_high is not None else high + margin


def _check_contours(contours: int | Sequence[float]) -> None:
    if isinstance(contours, Integral) and not isinstance(contours, bool):
        count = int(contours)
    elif np.ndim(contours) == 1 and all(isinstance(value, Real) for value in np.array(contours, object)):
        count = np.size(contours)
        if not np.isfinite(contours).all():
            raise InputError("The values of contours must be finite.")
    else:
        raise InputError(f"Give contours as a count or as a list of values, such as 8 or [0.5, 1], not {contours!r}.")
    if not 1 <= count <= _MOST_CONTOURS:
        raise InputError(f"There may be 1 to {_MOST_CONTOURS} contours, not {count}.")
