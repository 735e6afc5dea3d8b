"""From a case to what the engine and the files take."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from amr.case import Case, Expression, Raster, Series
from amr.case.boundary import WALLS
from amr.case.survey import Survey, finite, lattice
from amr.case.timetable import timetable_of
from amr.case.units import Units, units_of
from amr.engine.probes import last_sample
from amr.engine.problem import BoundaryPart, Postfix, Problem
from amr.errors import InputError
from amr.mesh.fields import Auxiliary
from amr.mesh.layout import BlockLayout
from amr.mesh.pool import bytes_per_slot
from amr.mesh.sections import piece_record
from amr.mesh.side_tables import RatingTable
from amr.mesh.tables import MapsTable, RasterTable, SeriesTable
from amr.physics.culverts import CulvertTable
from amr.physics.terrain import Terrain, TiledTerrain
from amr.schemes.scheme import ConstrainedTransport, MusclHancock, WenoHancock
from amr.simulation.body import body_of
from amr.simulation.cell_formulas import CaseFormulas
from amr.simulation.culverts import culvert_regions, culvert_table
from amr.simulation.far_field import far_tables
from amr.simulation.footprints import inlet_regions
from amr.simulation.grid import grid_of, system_of
from amr.simulation.heights import Heights
from amr.simulation.inlets import Inlet, girth_of, inlets_of
from amr.simulation.pyramid import pyramid_table
from amr.simulation.regions import regions_of
from amr.simulation.sections import section_pieces
from amr.simulation.self_gravity import gravity_of, with_own_pull
from amr.simulation.terms import TermFormulas
from amr.simulation.water_scales import WaterSurvey, surge_of, water_scales
from amr.simulation.water_terms import water_formulas
from solvers import LIMITERS, Advection, Euler, ShallowWater
from solvers.gravity import GRAVITY
from solvers.hydrology import OUTLET
from solvers.scales import Ranges
from solvers.system import System, after_velocity

LEAST_STEPS = 100  # of a run whose flow can be sped up from outside, so that no step leaps over the cause
FIRST_STEP = 0.01  # of the longest, in such a run
RATE_TOLERANCE = {"float64": 1e-5, "float32": 1e-4}
DIFFUSION_TOLERANCE = 5e-5
SCHEMES = {"linear": MusclHancock, "weno": WenoHancock}


def memory_range(case: Case) -> tuple[int, int]:
    """The device memory for the root level alone, and for a mesh that is refined everywhere, in bytes."""
    mesh = case.mesh
    layout = BlockLayout.of(system_of(case), mesh.block)
    per_slot = bytes_per_slot(layout, np.dtype(case.compute.precision), mesh.max_level > 0)
    roots = math.prod(grid_of(case).root_blocks.tolist()) * per_slot
    return roots, sum(roots * layout.family**level for level in range(mesh.max_level + 1))


def postfix_of(source: Any, case: Case) -> Postfix:
    if isinstance(source, Raster):
        return [RasterTable(source.origin, source.spacing, source.values)]
    if isinstance(source, Series):
        return [SeriesTable(source.times, source.values, held=source.outside is None)]
    if isinstance(source, Expression):
        return source.program
    if "t" in source.variables:
        maps = RasterTable(source.origin, source.spacing, source.values)
        return [MapsTable(source.times, maps, held=source.outside is None)]
    return [pyramid_table(source, case)]


def parts_of(case: Case, name: str, inlets: dict[int, Inlet], units: Units) -> list[BoundaryPart]:
    side, girth = case.boundary.by_name()[name], girth_of(case, name)

    def in_units(name: str, postfix: Postfix) -> Postfix:
        offset, scale = units.offset(name), units.scale(name)
        return [*postfix, offset, "sub", scale, "div"] if units else postfix

    parts, primitive = [], case.physics().primitive_fields
    for number, part in enumerate(side):
        until = min(
            (source.times[-1] for source in part.fields.values() if isinstance(source, Series)), default=math.inf
        )
        if inlet := inlets.get(number):
            flow, depth = (
                part.fields.get(name) and postfix_of(part.fields[name], case) for name in ("discharge", "depth")
            )
            shares = inlet.shares
            if isinstance(shares, RatingTable):
                shares = replace(shares, stages=shares.stages - units.datum)
            values = [flow, flow if shares else None, depth]
            parts.append(BoundaryPart(part.kind, inlet.where, values, until, inlet.width * girth, shares))
        elif part.kind in WALLS and part.fields:  # p / rho stands in the pressure's place
            heat = [case.equations.terms.get("gas_constant", 1.0), "mul"]
            given: dict[str, Postfix] = {name: postfix_of(source, case) for name, source in part.fields.items()}
            if "temperature" in given:
                given["temperature"] = [*given["temperature"], *heat]
            names = ["temperature" if name == "pressure" else name for name in primitive]
            names = names[: max(1 + after_velocity(case.physics()), System(case.physics()).domain.swirl + 1)]
            fields = [given.get(name) for name in names]
            parts.append(BoundaryPart(part.kind, part.where.program if part.where else None, fields))
        else:
            given = {name: in_units(name, postfix_of(source, case)) for name, source in part.fields.items()}
            fields = [given.get(name) for name in primitive] if part.kind in ("prescribed", "open") else []
            before_inlet = number < max(inlets, default=0)
            level = part.fields.get("surface") or part.fields.get("depth")
            on_face = part.kind == "prescribed" and level is not None and name[0] not in level.variables
            where = part.where.program if part.where else None
            parts.append(BoundaryPart(part.kind, where, fields, until, before_inlet, on_face=on_face))
    return parts


def given_ranges(case: Case, units: Units) -> Ranges:
    """Bounds on the values that the boundaries give each field. WENO also knows of peaks within the first cells."""
    grid, ranges, physics = grid_of(case), dict[str, tuple[float, float]](), case.physics()
    if case.scheme.reconstruction == "weno":
        for name in ("value",) if isinstance(physics, Advection) else getattr(physics, "tracers", ()):
            with suppress(InputError, KeyError, ValueError):  # a fault is reported when the mesh is sampled
                values = finite(case.initial[name].evaluate(**lattice(case)))
                ranges[name] = float(values.min()), float(values.max())
    if surge := surge_of(case):
        sea = float(np.median(levels)) if len(levels := Survey(case).values("surface")) else 0.0
        ranges["surface"] = sea - units.datum, sea - units.datum + surge
    box = dict(zip(grid.axes, zip(grid.lower, grid.upper, strict=True), strict=True), t=(0.0, case.time.end))
    for side in case.boundary.by_name().values():
        for name, source in (item for part in side if part.kind not in WALLS for item in part.fields.items()):
            ends = source.values if isinstance(source, Series) else source.bounds(**box)
            every = np.append(units.to_device(name, np.array(ends)), ranges.get(name, ()))
            ranges[name] = float(every.min()), float(every.max())
    return ranges


class Setup:
    """Works out all that the engine needs of a case. It raises InputError where it cannot, and compiles nothing."""

    def __init__(self, case: Case, terrain: Heights) -> None:
        self.case, self.terrain, self.units, self.timetable = case, terrain, units_of(case), timetable_of(case)
        self.system, sides = system_of(case), case.boundary.by_name()
        inlets = {name: inlets_of(case, name, side, terrain, self.timetable) for name, side in sides.items()}
        self.sides = [parts_of(case, name, inlets[name], self.units) for name in sides]
        self.body = body_of(case, grid_of(case))
        self.water: WaterSurvey | None = None
        if isinstance(self.system.equations, ShallowWater):
            every = [inlet for side in inlets.values() for inlet in side.values()]
            self.water = water_scales(case, terrain, self.timetable, every)
            self.system.scales.update(**{name: getattr(self.water, name) for name in self.system.scales.given})

    def is_driven(self, but_for_gravity: bool = False) -> bool:
        """Whether something can speed the flow up that its present speeds give no warning of."""
        equations, code = self.system, self.case.equations.code
        # Equations with no field that must be positive can stand still.
        fed = any(part.fields for parts in self.sides for part in parts) and not equations.positive_fields
        dry = self.water is not None and self.water.signal_speed == 0
        unannounced = code is not None and equations.replaces("source") and (dry or ".time" in code.text)
        if but_for_gravity:
            others = set(equations.coefficients) - set(GRAVITY)
            return unannounced or bool(others) or (code is not None and "autonomous" in code.text)
        return fed or unannounced or not equations.autonomous

    def longest_steps(self) -> tuple[float, float]:
        """Of all root steps, and of the first."""
        case = self.case
        if not (self.is_driven() and case.time.end):
            return math.inf, math.inf
        if isinstance(self.system.equations, Euler) and not self.is_driven(but_for_gravity=True):
            return min(case.time.end, self.falling_time()), math.inf
        return case.time.end / LEAST_STEPS, FIRST_STEP * (case.time.end / LEAST_STEPS)

    def falling_time(self) -> float:
        """In which gas that starts from rest comes up to a Courant number of `time.cfl` / 2."""
        points = {axis: along[..., None] for axis, along in lattice(self.case, 4096).items()}
        rate, spacing = 0.0, dict(zip(points, grid_of(self.case).spacing(0).tolist(), strict=True))
        for name, source in self.case.equations.coefficients.items():
            times = self.timetable.spans(self.case.time.end)[0] if "t" in source.variables else np.zeros(1)
            pull = source.evaluate(t=times[:: -(-len(times) // 1024)], **points)
            rate += abs(finite(pull)).max(initial=0) / spacing[name[-1]]
        return math.sqrt(0.5 * self.case.time.cfl / rate) if rate else math.inf

    def longest_usual_step(self) -> float:
        """Flows that can stand still take long steps while they do, which is no measure of the later ones."""
        if self.water and self.water.signal_speed:
            grid = grid_of(self.case)
            lengths = grid.spacing(0) * grid.unit_length
            lengths[0] *= np.cos(np.radians([grid.lower[-1], grid.upper[-1]])).min() if grid.is_geographic else 1
            return float(self.case.time.cfl / (self.water.signal_speed / lengths).sum())
        return math.inf if self.system.positive_fields else 0.0

    def structures(self) -> tuple[dict[str, Postfix], CulvertTable | None]:
        """Water's own formulas, and its culverts."""
        if not self.water:
            return {}, None
        case, bed = self.case, partial(self.terrain.at, self.case.mesh.max_level)
        formulas = water_formulas(case, self.system, partial(postfix_of, case=case))
        return formulas, culvert_table(case, grid_of(case), bed, self.units.datum)

    def problem(self) -> Problem:
        case, grid, finest = self.case, grid_of(self.case), self.case.mesh.max_level
        as_postfix = partial(postfix_of, case=case)
        coefficients = {name: as_postfix(source) for name, source in case.equations.coefficients.items()}
        if gravity := gravity_of(case, self.system, self.units):
            coefficients |= with_own_pull(coefficients, grid.dimensions)
        longest, first = self.longest_steps()
        coefficients |= TermFormulas(case, self.system, self.units).all(as_postfix)
        formulas, culverts = self.structures()
        if OUTLET in formulas and "rain" in coefficients:  # none counts that falls outside the catchment
            coefficients["rain"] = [*coefficients["rain"], 1.0, *formulas[OUTLET], "sub", "mul"]
        sections = [section_pieces(points, grid, finest) for points in case.output.sections.values()]
        sections += [np.empty(0, piece_record(2))] * len(case.equations.terms.get("culverts", ()))
        every = case.output.gauge_every or math.inf
        scheme = ConstrainedTransport if self.system.is_magnetic else SCHEMES[case.scheme.reconstruction]
        terrain, tiles = self.terrain.numbers(partial(self.units.to_device, "bed")), self.terrain.tiles
        return Problem(
            system=self.system,
            coefficients=coefficients | formulas | CaseFormulas(case, self.system, self.units).all(),
            scheme=scheme(LIMITERS[case.scheme.limiter]),
            real=np.dtype(case.compute.precision),
            lower=grid.lower,
            spacing=grid.spacing(0).tolist(),
            cells=grid.cells,
            block=grid.block,
            max_level=finest,
            sides=self.sides,
            regions=regions_of(case, grid, inlet_regions(case, grid), culvert_regions(case, grid)),
            tolerance=dict.fromkeys(case.refine.fields, case.refine.tolerance),
            every=case.refine.every,
            cfl=case.time.cfl,
            rate_tolerance=case.scheme.rate_tolerance or RATE_TOLERANCE[case.compute.precision],
            diffusion_tolerance=case.scheme.diffusion_tolerance or DIFFUSION_TOLERANCE,
            longest_step=longest,
            first_step=first,
            longest_usual_step=self.longest_usual_step(),
            timetable=self.timetable.rows(),
            far_fields=far_tables(case, self.terrain, self.units),
            gauges=grid.cell_at(np.reshape(list(case.output.gauges.values()), (-1, grid.dimensions)), finest),
            sections=sections,
            sample_every=every,
            last_sample=last_sample(case.time.end, every),
            workers=case.compute.workers,
            memory_limit=case.compute.memory_limit,
            auxiliary=TiledTerrain if tiles else Terrain if self.terrain else Auxiliary,
            auxiliary_means=np.concatenate([[], *terrain], dtype=case.compute.precision),
            auxiliary_parts=list(map(len, terrain)),
            auxiliary_tiles=[level.index for level in tiles.levels] if tiles else [],
            auxiliary_level=len(self.terrain) - 1,
            body=self.body,
            unit_length=grid.unit_length,
            culverts=culverts,
            gravity=gravity,
        )
