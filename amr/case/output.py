"""The [output] table: snapshots, checkpoints, and what is measured during a run."""

import math
import re
from fractions import Fraction
from typing import Annotated, Any, Literal

from amr.case.quantities import cell_formula, own_fields
from amr.case.scope import EMPTY, Scope, TomlTable, read
from amr.case.sections import Point, check_column_name, gauge_points, named_entries, section_lines
from amr.case.unit_labels import unit_labels
from amr.case.values import choice, integer, real
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES
from amr.support.faults import read_each
from amr.support.limits import MAX_GAUGE_ROWS, MAX_GAUGE_VALUES, MAX_INTEGRALS, MAX_SNAPSHOTS
from solvers import Equations
from solvers.euler import ANGULAR_MOMENTUM
from solvers.self_gravity import POTENTIAL_ENERGY
from solvers.system import System

Precision = Annotated[Literal["float64", "float32"], read(choice, among=("float64", "float32"))]
Positive = Annotated[float, read(real, above=0)]

NEARLY = 1e-5  # a snapshot this close to the end, as a share of the interval, is the one at the end


def as_meant(every: float) -> Fraction:
    """An interval as a fraction, so that three times 0.1 is 0.3 and three times 1/3 is 1."""
    interval = Fraction(every).limit_denominator(10**6)
    return interval if float(interval) == every else Fraction(repr(every))


def snapshot_times(end: float, every: float | None) -> list[float]:
    if every is None or end == 0:
        return sorted({0.0, end})
    interval = as_meant(every)
    return [0.0, *(float(count * interval) for count in range(1, math.ceil(end / every - NEARLY))), end]


def snapshot_interval(value: Any, scope: Scope) -> float:
    every = real(value, scope, above=0)
    end = scope["time.end"]
    if end / every - NEARLY > MAX_SNAPSHOTS - 1:
        raise ValueError(
            f"gives more than {MAX_SNAPSHOTS} snapshots up to time.end. "
            f"Use {1.01 * end / MAX_SNAPSHOTS:.3g} or more, not {every:.12g}."
        )
    return every


def gauge_interval(value: Any, scope: Scope) -> float:
    every, gauges, sections = real(value, scope, above=0), scope["output.gauges"], scope["output.sections"]
    sections = [*sections, *(scope.term("culverts") or ())]
    if not gauges and not sections:
        raise ValueError("has nothing to sample. Give output.gauges or output.sections.")
    columns = 1 + len(gauges) * len(scope.physics.shown_fields) + len(sections)
    most, end = min(MAX_GAUGE_ROWS, MAX_GAUGE_VALUES // columns), scope["time.end"]
    if end / every > most:
        raise ValueError(
            f"gives more than {most} rows up to time.end. Use {1.01 * end / most:.3g} or more, not {every:.12g}."
        )
    return every


def water_depth(value: Any, scope: Scope) -> float:
    if not scope.has_terrain:
        raise ValueError('needs kind = "shallow_water" under [equations].')
    return real(value, scope, least=0)


def force_columns(physics: Equations) -> list[str]:
    """Of history.csv. A lone field has no momentum to push a solid with."""
    return [
        f"force_{axis}" for axis in AXES[: physics.dimensions] if System(physics).domain.solid and physics.fields[1:]
    ]


def integrands(value: Any, scope: Scope) -> dict[str, Expression]:
    def integrand(name: str, entry: Any) -> Expression:
        check_column_name(name, alone=True)
        account, _, field = name.partition("_")
        fields = *scope.physics.conserved_fields, *[ANGULAR_MOMENTUM] * bool(System(scope.physics).domain.swirl)
        booked = account in ("total", "inflow", "outflow", "source", "fix") and field in fields
        if (
            booked
            or name in force_columns(scope.physics)
            or (name == POTENTIAL_ENERGY and System(scope.physics).terms.self_gravity)
            or re.fullmatch(r"step|time|dt|blocks_\d+|(regrid|inlet|pumped|infiltrated|outlet)_volume", name)
        ):
            raise ValueError("has the name of one of history.csv's own columns. Rename it.")
        return cell_formula(entry, scope)

    return read_each(named_entries(value, MAX_INTEGRALS), integrand)


class Output(TomlTable):
    snapshot_every: Annotated[float, read(snapshot_interval)] | None = None
    checkpoint_every: Positive | None = None
    checkpoint_minutes: Positive = 30.0
    keep_checkpoints: Annotated[int, read(integer, least=1)] = 2
    precision: Precision | None = None  # of snapshots; None is the run's
    gauges: Annotated[dict[str, Point], read(gauge_points)] = EMPTY
    sections: Annotated[dict[str, tuple[Point, ...]], read(section_lines)] = EMPTY
    gauge_every: Annotated[float, read(gauge_interval)] | None = None
    min_depth: Annotated[float, read(water_depth)] | None = None  # below which maps draw no water
    fields: Annotated[dict[str, Expression], read(own_fields)] = EMPTY
    integrals: Annotated[dict[str, Expression], read(integrands)] = EMPTY
    units: Annotated[dict[str, str], read(unit_labels)] | None = None
