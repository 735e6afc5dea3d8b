"""What a case of shallow water says of its water before it runs: its sea, what feeds it, and how far it can fall."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from amr.case import Case
from amr.case.survey import Survey, lattice, midpoints
from amr.case.timetable import Timetable
from amr.simulation.earthquakes import uplift_of
from amr.simulation.footprints import box_of
from amr.simulation.grid import grid_of
from amr.simulation.heights import Heights
from amr.simulation.inlets import Inlet
from amr.simulation.water_terms import densities
from amr.storage.volumes import domain_volume

LEVEL = 0.1  # a surface stands level if it slopes by less than this share of the bed beneath it
GATHERING = 20  # rain is expected to gather to so many times its own depth
DRAG = 2e-3  # of a gale on the sea
MOST_SAMPLES = 2**20  # of the rain, in space and time


@dataclass(frozen=True)
class WaterSurvey:
    """The first four are the scales that `WaterScales` is given."""

    has_sea: float
    sea_rise: float
    rainfall: float
    fed_depth: float
    lifted: float
    fall_speed: float  # of water that has fallen from the highest level that it can have to the lowest bed
    signal_speed: float  # with the speed of its waves


def water_scales(case: Case, terrain: Heights, timetable: Timetable, inlets: Sequence[Inlet]) -> WaterSurvey:
    survey, gravity = Survey(case), case.equations.gravity
    wet, surfaces, depths = survey.wet, survey.values("surface"), survey.values("depth")
    rainfall, poured = rainfall_of(case, timetable), poured_into(case, timetable)
    lowest, highest = terrain.range()
    deepest = max(depths.max(initial=0), surfaces.max(initial=-math.inf) - lowest if not wet.any() else 0)
    springs = list(spring_depths(case, timetable))
    fed_depth = max(GATHERING * rainfall, deepest, *springs, *(inlet.critical_depth for inlet in inlets))
    uplift = uplift_of(case)
    stirred = surge_of(case) + (float(abs(uplift.evaluate(**survey.points)).max()) if uplift else 0.0)

    sea_rise = 0.0
    if wet.any():
        level = np.median(survey.fields["surface"][wet])
        wave = max(min(surfaces.max() - level, deepest), survey.top_speed() * math.sqrt(deepest / gravity))
        closed = all(part.kind in ("wall", "periodic", "discharge") for part in case.boundary.parts)
        area = wet.mean() * domain_volume(grid_of(case))
        sea_rise = 2 * (wave + stirred + rainfall + closed * poured / area)

    top = surfaces.max(initial=lowest) + stirred
    if rainfall or inlets or springs or any("depth" in part.fields for part in case.boundary.parts):
        top = max(top, highest + fed_depth)
    if any(
        part.kind == "prescribed" for part in case.boundary.parts
    ):  # its water may come in at the speed of its waves
        top += 0.5 * max(deepest, surfaces.max(initial=lowest) - lowest)
    # The front of a dam break runs at 2 sqrt(g h), as if it had fallen twice the depth.
    fall_speed = survey.top_speed() + math.sqrt(2 * gravity * (top - lowest + fed_depth))
    fall_speed += max((inlet.speed for inlet in inlets), default=0)
    signal_speed = fall_speed + math.sqrt(gravity * fed_depth)
    scales = has_sea(survey), sea_rise, rainfall, fed_depth, bool(uplift), fall_speed, signal_speed
    return WaterSurvey(*map(float, scales))


def has_sea(survey: Survey) -> bool:
    """Whether a case gives its water by a surface that stands level somewhere, or lies hidden from the survey."""
    if "surface" not in survey.case.initial:
        return False
    steps = [np.ptp(along) for along in survey.points.values()]
    with np.errstate(invalid="ignore"):
        tilt, slope = (
            np.sqrt(sum(np.gradient(survey.fields[name], step, axis=n) ** 2 for n, step in enumerate(steps)))
            for name in ("surface", "bed")
        )
    return not survey.wet.any() or bool((tilt <= LEVEL * slope)[survey.wet].any())


def rainfall_of(case: Case, timetable: Timetable) -> float:
    """The mean depth that falls on the domain."""
    rain = case.equations.coefficients.get("rain")
    if rain is None or case.time.end == 0:
        return 0.0
    times, lengths = timetable.spans(case.time.end, 64 if "t" in rain.variables else 1)
    points = lattice(case, min(2**14, max(1, MOST_SAMPLES // len(times))))
    rates = rain.evaluate(t=times, **{axis: along[..., None] for axis, along in points.items()})
    return float(np.nan_to_num(rates @ lengths, posinf=0).mean())


def poured_into(case: Case, timetable: Timetable) -> float:
    times, lengths = timetable.spans(case.time.end)
    discharges = [part.fields["discharge"] for part in case.boundary.parts if part.kind == "discharge"]
    discharges += [inlet.discharge for inlet in case.equations.terms.get("inlets", ())]
    return float(sum(np.nan_to_num(source.evaluate(t=times)).clip(0) @ lengths for source in discharges))


def spring_depths(case: Case, timetable: Timetable) -> Iterator[float]:
    """For each inlet within the domain, the depth of critical flow out of its rim."""
    grid, times = grid_of(case), timetable.spans(case.time.end or 1)[0]
    for inlet in case.equations.terms.get("inlets", ()):
        low, high = box_of(inlet.place, grid)
        rim = (
            2 * grid.unit_length * np.maximum(high - low, grid.spacing(case.mesh.max_level)).sum()
            if len(low) > 1
            else 2
        )
        if (greatest := np.nan_to_num(inlet.discharge.evaluate(t=times)).max()) > 0:
            yield float(((greatest / rim) ** 2 / case.equations.gravity) ** (1 / 3))


def surge_of(case: Case) -> float:
    """About how far the wind and the air's pressure can raise the water: its set-up, and the inverse barometer."""
    terms, grid = case.equations.terms, grid_of(case)
    if not terms.keys() & {"wind", "air_pressure"}:
        return 0.0
    points = {axis: along[..., None] for axis, along in lattice(case, 2**14).items()}
    points["t"], (air, water), surge = midpoints((0, case.time.end), 16), densities(case), 0.0
    if "air_pressure" in terms:
        surge += np.ptp(terms["air_pressure"].evaluate(**points)) / (water * case.equations.gravity)
    if "wind" in terms and (survey := Survey(case)).wet.any():
        square = np.sum([speed.evaluate(**points) ** 2 for speed in terms["wind"]], axis=0)
        stress = (
            air / water * (square * (terms["wind_drag"].evaluate(**points) if "wind_drag" in terms else DRAG)).max()
        )
        depth = float(np.median(survey.fields["depth"][survey.wet]))
        fetch = min(grid.width.max() * grid.unit_length, case.time.end * math.sqrt(case.equations.gravity * depth))
        surge += min(stress * fetch / (case.equations.gravity * depth), depth)
    return float(surge)
