"""The tables of a case, read in an order in which each needs only those before it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import solvers
from amr.case.boundary import Boundary, boundary_sides
from amr.case.equations import EquationsTable, equations_table
from amr.case.fields import Initial, initial_fields
from amr.case.mesh import MeshTable
from amr.case.output import Output, snapshot_times
from amr.case.parameters import parameter_values
from amr.case.quantities import Quantities
from amr.case.refine import Refine
from amr.case.scope import EMPTY, TomlTable, read
from amr.case.settings import Compute, Scheme, Time
from amr.case.stored import Stored, StoredState
from amr.case.values import file_name
from amr.inputs import Function, Layers, Raster, RasterSeries, Series
from amr.inputs.cooling import CoolingCurve
from amr.inputs.covers import Outside, outside_of
from amr.inputs.polygons import Polygons
from amr.inputs.transforms import WGS84, wkt_of
from amr.storage.tree import GEOGRAPHIC
from amr.support.faults import Location, dotted


class CaseTables(TomlTable):
    """The values of a case. The checks and the writer take these, and `Case` stands on top of them all."""

    name: Annotated[str, read(file_name)]
    parameters: Annotated[dict[str, float], read(parameter_values)] = EMPTY
    mesh: MeshTable = EMPTY
    equations: Annotated[EquationsTable, read(equations_table)] = EMPTY
    initial: Annotated[dict[str, Initial], read(initial_fields)] = EMPTY
    boundary: Annotated[Boundary, read(boundary_sides)] = EMPTY
    scheme: Scheme = EMPTY
    refine: Refine = EMPTY
    time: Time = EMPTY
    output: Output = EMPTY
    compute: Compute = EMPTY

    @property
    def crs(self) -> str | None:
        """As WKT: mesh.crs, or else WGS 84 on the globe, or else that of the bed or of another raster."""
        if self.mesh.crs or self.mesh.coordinates == GEOGRAPHIC:
            return wkt_of(self.mesh.crs) if self.mesh.crs else WGS84
        data = (*(value for _, value in leaves(self.initial.get("bed"))), *self.outside_data().values())
        stored = self.initial_file.snapshot.tree.grid.crs if self.initial_file else None
        return next((raster.crs for raster in data if isinstance(raster, Raster | RasterSeries) and raster.crs), stored)

    @property
    def outside(self) -> Outside | None:
        """What the bed's no-data leaves out of the model, as a shape that is 1 there and 0 elsewhere."""
        bed = self.initial.get("bed")
        rasters = bed.rasters if isinstance(bed, Layers) else [bed] if isinstance(bed, Raster) else []
        return outside_of(rasters, self.mesh.lower, self.mesh.upper)

    @property
    def outlet(self) -> Outside | None:
        """The same, if water that gets there leaves."""
        return outside if (outside := self.outside) and outside.kind == "outlet" else None

    @property
    def initial_file(self) -> StoredState | None:
        return next((source.file for source in self.initial.values() if isinstance(source, Stored)), None)

    def physics(self) -> solvers.Equations:
        equations = replace(self.equations, domain=replace(self.equations.domain, no_slip=self.boundary.no_slip))
        return equations.build(self.mesh.dimensions, self.scheme.riemann)

    def quantities(self) -> Quantities:
        return Quantities(self.physics(), self.equations.terms.get("gas_constant", 1.0), self.output.fields)

    def snapshot_times(self) -> list[float]:
        """Zero, the multiples of `output.snapshot_every`, and the end."""
        return snapshot_times(self.time.end, self.output.snapshot_every)

    def outside_data(self) -> dict[str, Raster | RasterSeries | Series | Function | CoolingCurve | Polygons]:
        """What comes from outside the case file, by dotted key."""
        sides = {
            name: side[0].given if len(side) == 1 else tuple(part.given for part in side)
            for name, side in self.boundary.by_name().items()
        }
        tables = {"equations": self.equations.entries, "initial": self.initial, "boundary": sides}
        solid = {"mesh": {"solid": self.mesh.solid.given}} if self.mesh.solid else {}
        return {
            dotted(key): value
            for key, value in leaves(tables | solid)
            if isinstance(value, Raster | RasterSeries | Series | Function | CoolingCurve)
            or (isinstance(value, Polygons) and value.path.name)
        }


def leaves(value: Any, location: Location = (), whole: tuple[type, ...] = ()) -> Iterator[tuple[Location, Any]]:
    """An object with a method `written` is searched through what that returns, unless its class is kept `whole`."""
    if hasattr(value, "written") and not isinstance(value, whole):
        yield from leaves(value.written(), location, whole)
    elif isinstance(value, dict | tuple):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(entry, (*location, key), whole)
    else:
        yield location, value
