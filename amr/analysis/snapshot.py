"""The state of a run at one time, in memory or in a file."""

import difflib
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from amr.analysis import points as at_points
from amr.analysis import summary
from amr.analysis.blocks import Blocks, Source
from amr.analysis.derived import decoded_record, derived_fields, patchy_fields, per_volume_names
from amr.analysis.field_expressions import FieldExpressions
from amr.analysis.projection import Projection
from amr.analysis.region import CellRegion, Window, field_means
from amr.analysis.units import Unit, UnitLabels
from amr.errors import InputError
from amr.storage import Frame, FrameFile
from amr.storage.gas import has_known_state, is_magnetised
from amr.storage.tree import SOLID, Integers, Reals
from amr.support.optional import import_extra

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALL_FIELD_BYTES = 16 << 20  # up to this size a field is read whole, checked and kept


class Snapshot:
    """A snapshot or a checkpoint. Wherever a method takes a field, a derived one or an expression will do."""

    def __init__(self, frame: Frame | FrameFile) -> None:
        stored = tuple(frame.fields)
        self._file = frame if isinstance(frame, FrameFile) else None
        frame = frame.frame if isinstance(frame, FrameFile) else frame
        self._loaded = dict(frame.fields)
        self._surveys: dict[str, Reals] = {}
        self.kind, self.time, self.step, self.tree = frame.kind, frame.time, frame.step, frame.tree
        self.case_text = frame.case
        self.case: dict[str, Any] = tomllib.loads(frame.case)
        self.name: str = self.case.get("name", "")
        self.equations: dict[str, Any] = self.case.get("equations", {})
        # A checkpoint's tracers are masses per volume, and must not pass for a snapshot's mass fractions.
        renamed = per_volume_names(self.equations) if self.kind == "checkpoint" else {}
        self._datasets = {renamed.get(name, name): name for name in stored}
        self.fields: tuple[str, ...] = tuple(self._datasets)
        self.is_magnetised = is_magnetised(self.equations, stored)
        kind = {"kind": "mhd" if self.is_magnetised else "euler"} if has_known_state(self.case) else {}
        formulas = derived_fields(self.fields, self.tree.grid.axes, self.equations | kind)
        self._formulas = formulas
        self._expressions = FieldExpressions(self.case, self.tree.grid, self.time, self.is_magnetised)
        self._expressions.add_defined(formulas, self.fields)
        self.source = Source(self.tree, self._read, formulas, patchy_fields(self.equations))
        self.derived_fields: tuple[str, ...] = tuple(self.source.formulas)

    @property
    def path(self) -> Path | None:
        return self._file.path if self._file else None

    @property
    def headline(self) -> str:
        return f"{self.kind} of {self.name} at t = {self.time:.10g}, step {self.step}"

    def facts(self) -> dict[str, str]:
        """What `amr info` and a notebook say of it, by heading."""
        fields = {"Fields": ", ".join(self.fields), "Derived": ", ".join(self.derived_fields)}
        return summary.facts(self.tree, self.equations) | fields

    def integral(self, field: str) -> float:
        """The sum of value times the fluid's true volume over the leaf cells. That of `solid` is the body's volume.

        `arrival_time` and `peak_time` count only where they have a value.
        """
        return float(self._survey(field)[:, 0].sum())

    def range(self, field: str) -> tuple[float, float]:
        """The least and the greatest value of any leaf cell that holds fluid. NaN if any cell is.

        `arrival_time` and `peak_time` count only where they have a value, and give NaN if that is nowhere.
        """
        _, lows, highs = self._survey(field).T
        return (float(lows.min()), float(highs.max())) if len(lows) else (math.nan, math.nan)

    def sample(self, field: str, points: ArrayLike) -> Reals:
        """The value of the leaf cell that holds each point: the upper cell on a face, the last on the upper edge."""
        self.require(field)
        return at_points.sample(self.source, field, points)

    def uniform(self, field: str, level: int | None = None, window: Window | None = None) -> Reals:
        """Means over the cells of a level (by default the finest), indexed [x, y, z]. The integral is kept.

        A window such as {"x": (0.1, 0.4)} is widened to whole cells. Means are over the fluid, and 0 without any.
        """
        self.require(field)
        region = self.region(level, window)
        region.require_memory(1 + self.tree.grid.has_solid)
        return field_means(self.source, field, region)

    def centres(self, level: int | None = None, window: Window | None = None) -> dict[str, Reals]:
        """The coordinates, by axis, of the cells that `uniform` returns."""
        return self.region(level, window).centres()

    def leaf_cells(self, *fields: str) -> dict[str, Reals]:
        """Flat arrays with an entry per leaf cell: x, y, z, volume, level and the fields (by default all stored).

        Wholly solid cells are left out, and the volume is the fluid's true one.
        """
        self.require(*fields)
        grid, names = self.tree.grid, ("level", *(fields or self.fields))
        count, done = sum(summary.leaf_cells_per_level(self.tree)), 0
        columns: dict[str, Reals] = {name: np.empty(count) for name in (*grid.axes, "volume", *names)}
        for blocks in self.source.leaves():
            batch = {name: blocks[name] for name in names} | {"volume": blocks.volumes}
            batch |= blocks.centres()
            shape = blocks.shape
            if grid.has_voids:
                batch["volume"] = batch["volume"] * blocks.fluid
                batch = {name: np.broadcast_to(values, shape)[blocks.has_fluid] for name, values in batch.items()}
                shape = batch["volume"].shape
            size = math.prod(shape)
            for name, values in batch.items():
                columns[name][done : done + size].reshape(shape)[...] = values
            done += size
        return {name: column[:done] for name, column in columns.items()}

    def projection(
        self,
        field: str,
        axis: str,
        reduce: str | None = None,
        weight: str | None = None,
        level: int | None = None,
        window: Window | None = None,
    ) -> Reals:
        """The integral along an axis of a 3D mesh, or the "mean", "max" or "min". A `weight` gives a weighted mean.

        It is indexed by the other two axes, as `uniform` is. A window along the axis itself is kept exactly.
        """
        projection = Projection.along(axis, reduce, weight)
        self.require(field, *projection.weights)
        level = self.tree.finest if level is None else level
        region = CellRegion.covering(self.tree.grid, level, window, along=projection.axis)
        region.require_memory(1 + len(projection.weights) + self.tree.grid.has_solid)
        return projection.values(self.source, field, region)

    def unit_labels(self, infer: bool = False) -> UnitLabels:
        """What the case's `output.units` says, and what follows from it. To `infer`, from water's gravity too."""
        grid = self.tree.grid
        return UnitLabels(self.case, grid.dimensions, self.fields[0], grid.coordinates, infer, self.is_magnetised)

    def to_xarray(
        self, fields: Sequence[str] | None = None, level: int | None = None, window: Window | None = None
    ) -> Any:
        """The fields, resampled as by `uniform`, in an xarray Dataset. Known units are in each one's `attrs`."""
        xarray = import_extra("xarray", "xarray", "to_xarray()")
        names = [fields] if isinstance(fields, str) else fields or self.fields
        names = list(dict.fromkeys((*names, *[SOLID] * self.tree.grid.has_solid)))
        region = self.region(level, window)
        region.require_memory(len(names))
        units, axes = self.unit_labels(), tuple(self.tree.grid.axes)

        def attrs(unit: Unit) -> dict[str, str]:
            return {"units": str(unit)} if str(unit) else {}

        centres = {axis: (axis, along, attrs(units.axis(axis))) for axis, along in region.centres().items()}
        return xarray.Dataset(
            {name: (axes, self.uniform(name, level, window), attrs(units.field(name))) for name in names},
            coords={**centres, "time": ((), self.time, attrs(units.time))},
            attrs={"name": self.name, "step": self.step, "level": region.level},
        )

    def plot(self, field: str | None = None, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw a field (by default the first) with the mesh over it, into new matplotlib axes or into `ax`.

        Options: slice={"z": 0.1}, window={"x": (0, 0.2)}, line=[start, end], log=True, limits=(low, high),
        cmap="magma", mesh=False, arrows=True, streamlines=True, contours=8 or [0.5, 1], contour_field="pressure",
        and in 3D project="z", with reduce="integral", "mean", "max" or "min", or weight="density".
        With field_lines=True, the lines of a magnetic field are drawn.
        On a cylindrical or spherical mesh, mirror=True also shows the other side of the axis.
        With min_depth=0.05, water is drawn only where it is deeper than that.
        """
        # The one import against the layers: the plots are built on this class, and need matplotlib.
        from amr.analysis.plots.plot import plot

        return plot(self, ax, field, **options)

    def verify(self) -> None:
        """Raise InputError unless the whole file matches its checksums."""
        if self._file:
            self._file.verify(self._file.tables + tuple(self._datasets.values()))

    def region(self, level: int | None, window: Window | None) -> CellRegion:
        return CellRegion.covering(self.tree.grid, self.tree.finest if level is None else level, window)

    def require(self, *fields: str) -> None:
        """Raise InputError, naming the fields that exist, unless these are among them or are expressions in them."""
        known = self.fields + self.derived_fields
        for field in fields:
            if field in known or field in self._formulas:
                continue
            if isinstance(field, str) and not field.isidentifier():
                try:
                    self._formulas[field] = self._expressions.formula(field, known)
                except ValueError as fault:
                    raise InputError(f"The field {fault}") from None
            else:
                close = difflib.get_close_matches(str(field).lower(), known, 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise InputError(
                    f"{self.path or 'The snapshot'} has no field {field!r}.{hint} "
                    f"It holds {', '.join(self.fields)}, and can derive {', '.join(self.derived_fields)}."
                )

    def __repr__(self) -> str:
        return f"<Snapshot: {self.headline}; {len(self.tree)} blocks; {', '.join(self.fields)}>"

    def _repr_html_(self) -> str:
        return summary.html(self.headline, self.facts(), self.tree)

    def _survey(self, field: str) -> Reals:
        """Integral, least and greatest value of each batch of leaves."""
        self.require(field)
        if field not in self._surveys:
            batches = (self._counted(blocks, field) for blocks in self.source.leaves())
            rows = [
                ((q * volume).sum() if volume.ndim else q.sum() * volume, q.min(), q.max())
                for q, volume in batches
                if q.size
            ]
            self._surveys[field] = np.reshape(rows, (-1, 3))
        return self._surveys[field]

    def _counted(self, blocks: Blocks, field: str) -> tuple[Reals, Reals]:
        """The values of the cells that have one, and their volumes or the one that they share."""
        values, volume = blocks[field], blocks.volumes
        if not self.tree.grid.has_voids and field not in self.source.patchy:
            return values, volume
        if self.source.is_of_fluid(field):
            volume = volume * blocks.fluid
        kept = blocks.covered_by(field)
        if field in self.source.patchy:
            kept = kept & np.isfinite(values)
        return values[kept], np.broadcast_to(volume, kept.shape)[kept] if volume.ndim else volume

    def _read(self, field: str, rows: Integers) -> Reals:
        values = self._stored(self._datasets[field], rows)
        return (
            decoded_record(field, values, self.time)
            if self.kind == "checkpoint" and "start_surface" in self.fields
            else values
        )

    def _stored(self, field: str, rows: Integers) -> Reals:
        if self._file and field not in self._loaded:
            cells = len(self.tree) * math.prod(self.tree.grid.block_shape)
            if cells * self._file.dtypes[field].itemsize > _SMALL_FIELD_BYTES:
                return self._file.read_blocks(field, rows)
            self._loaded[field] = self._file.read(field)
        return self._loaded[field][rows]
