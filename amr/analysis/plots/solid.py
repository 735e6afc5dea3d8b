"""A solid body on a map."""

import numpy as np
from matplotlib.axes import Axes

from amr.analysis.filling import nearest
from amr.analysis.plots.values import finest_levels
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, fluid_share
from amr.analysis.snapshot import Snapshot
from amr.storage.tree import Reals

GREY, _EDGE = 0.72, "0.2"
_ROUNDING = 1e-9


class Body:
    """Its edge runs where cells are half solid. In a projection it is what hides all fluid."""

    def __init__(self, snapshot: Snapshot, view: View, pixels: CellRegion) -> None:
        self.snapshot, self.view, self.pixels = snapshot, view, pixels
        fluid = fluid_share(snapshot.source, pixels)
        self.void, self.is_filled = fluid == 0, snapshot.source.is_of_fluid(str(view.field))
        self.share = self.void.astype(float) if view.projection else 1 - fluid

    def underlaid(self, values: Reals) -> Reals:
        """The fluid's values reach a cell into the body, since its edge cuts the corners of cells."""
        if not self.is_filled:
            return values
        places = nearest(~self.void, (0, 1), steps=1)
        return np.where(places < 0, values, values.take(places))

    def _thin_parts(self) -> Reals:
        """The share of those cells that are over a leaf's width from any that is mostly solid."""
        cut = (self.share > _ROUNDING) & (self.share <= 0.5)
        if not cut.any():
            return np.zeros(cut.shape)
        shift = max(0, self.pixels.level - int(finest_levels(self.snapshot, self.pixels)[cut].min()))
        spans = zip(self.pixels.first, self.pixels.stop, strict=True)
        x, y = ((np.arange(first, stop) >> shift) - (first >> shift) for first, stop in spans)
        thick, (columns, rows) = np.zeros((x[-1] + 1, y[-1] + 1), bool), np.nonzero(self.share > 0.5)
        thick[x[columns], y[rows]] = True
        return np.where(cut & (nearest(thick, (0, 1), steps=1) < 0)[np.ix_(x, y)], self.share, 0)

    def draw(self, ax: Axes) -> None:
        """Over the mesh, if it is filled. What is too thin to have an edge is a tint."""
        x, y = (np.convolve(np.pad(edges, 1, "edge"), [0.5, 0.5], "valid") for edges in self.pixels.edges())
        share = np.pad(self.share, 1, "edge").T
        thin = self._thin_parts().T
        for side in self.view.sides:
            if self.is_filled and thin.any():
                tint = np.stack([*[np.full_like(thin, GREY)] * 3, (2 * thin).clip(0, 1)], axis=-1, dtype=np.float32)
                extent = side * x[0], side * x[-1], y[0], y[-1]
                ax.imshow(tint, origin="lower", extent=extent, interpolation="none", aspect=ax.get_aspect())
            if self.is_filled and share.max() > 0.5:
                ax.contourf(side * x, y, share, [0.5, 2], colors=[str(GREY)], zorder=2.2)
            if share.min() < 0.5 < share.max():
                ax.contour(side * x, y, share, [0.5], colors=_EDGE, linewidths=0.7, zorder=2.2)
