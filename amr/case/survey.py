"""A first look at a case's values, on a lattice that is quick to evaluate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from amr.case.tables import CaseTables
from amr.expressions.operations import AXES, Array
from amr.inputs import Series
from solvers.isothermal import Isothermal

MOST_POINTS = 2**16


def midpoints(span: tuple[float, float], count: int) -> Array:
    low, high = span
    return low + (np.arange(count) + 0.5) * ((high - low) / count)


def lattice(case: CaseTables, most: int = MOST_POINTS) -> dict[str, Array]:
    """About so many points, with the same number along each axis, as arrays that broadcast."""
    mesh = case.mesh
    count = round(most ** (1 / mesh.dimensions))
    along = [midpoints(span, count) for span in zip(mesh.lower, mesh.upper, strict=True)]
    return dict(zip(AXES, np.ix_(*along), strict=False))


def finite(values: Any) -> Array:
    """Those that are not get a better message when the mesh is sampled."""
    values = np.asarray(values, float).ravel()
    return values[np.isfinite(values)]


def along_side(case: CaseTables, key: str) -> dict[str, Array]:
    """Places on a side such as x_lower, and times."""
    points = {axis: along[..., None] for axis, along in lattice(case, 256).items()}
    points[key[0]] = np.array(getattr(case.mesh, key[2:])[AXES.index(key[0])])
    return points | {"t": midpoints((0, case.time.end), 256)}


def given_at_sides(case: CaseTables, name: str) -> Iterator[Array]:
    """Values that the boundaries give a field, or as discharges, in the course of the run."""
    for key, side in case.boundary.by_name().items():
        for source in (part.fields[name] for part in side if name in part.fields):
            if isinstance(source, Series):
                yield source.values
            else:
                yield finite(source.evaluate(**along_side(case, key)))


class Survey:
    """The initial fields. Over terrain they include both `depth` and `surface`, and `wet` says where there is water."""

    def __init__(self, case: CaseTables) -> None:
        self.case, self.points = case, lattice(case)
        self.fields = fields = {name: source.evaluate(**self.points) for name, source in case.initial.items()}
        if isinstance(case.physics(), Isothermal):
            fields["pressure"] = case.equations.sound_speed**2 * fields["density"]
        if case.physics().has_terrain:
            with np.errstate(invalid="ignore"):
                fields.setdefault("depth", np.maximum(fields.get("surface", 0) - fields["bed"], 0))
                fields["surface"] = fields["bed"] + fields["depth"] if "depth" in case.initial else fields["surface"]
            self.wet = np.isfinite(fields["depth"]) & (fields["depth"] > case.equations.dry_depth)

    def values(self, name: str) -> Array:
        """At t = 0 and on the boundaries. A surface counts where it is wet."""
        first = self.fields[name][self.wet] if name == "surface" else self.fields[name]
        return np.concatenate([finite(first), *given_at_sides(self.case, name)])

    def top_speed(self) -> float:
        names = (f"velocity_{axis}" for axis in self.points)
        return float(np.linalg.norm([abs(self.values(name)).max(initial=0) for name in names]))
