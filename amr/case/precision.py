"""Warnings where float32 cannot hold a case, even in the best units."""

import math
from collections.abc import Iterator

import numpy as np

import solvers
from amr.case.survey import Survey, finite, lattice, midpoints
from amr.case.tables import CaseTables
from amr.case.units import GASES, Units, decades, units_of
from amr.inputs import Series
from solvers.system import MAGNETIC, is_magnetic

EPSILON = float(np.finfo("f4").eps)
DECADES = 35  # either side of 1, which leaves a flow some room
RESOLVED = 200  # roundings. A change that is smaller is out by more than about 1% after a few steps
REMEDY = 'Set compute.precision = "float64".'


def precision_cautions(case: CaseTables) -> Iterator[str]:
    if "float32" not in (case.compute.precision, case.output.precision):
        return
    survey, physics = Survey(case), case.physics()
    sizes = {name: decades(survey.values(name)) for name in case.initial}
    positive = {name: sizes[name] for name in physics.positive_fields if name in sizes}
    sizes = {name: ends[1:] for name, ends in sizes.items()} | positive
    if case.output.precision == "float32" and (beyond := out_of_range(sizes)):
        yield f"{beyond}, which snapshots in float32 cannot hold. Remove output.precision."
    if case.compute.precision != "float32":
        return
    if type(physics) not in GASES and (
        beyond := out_of_range({f"the square of {name}": 2 * ends for name, ends in sizes.items()})
    ):
        yield f"{beyond}, which is beyond float32's range. Rescale the problem. {REMEDY}".replace(". Set", ", or set")
    elif isinstance(physics, solvers.Euler):
        yield from gas_cautions(survey, units_of(case), physics.gamma)
    elif physics.has_terrain:
        yield from water_cautions(survey, units_of(case))
    else:
        yield from faint_fields(survey, physics.primitive_fields)
    extent = max(map(abs, (*case.mesh.lower, *case.mesh.upper)))
    if case.equations.code and "position" in case.equations.code.text and EPSILON * extent > 0.01 * finest(case):
        yield f"float32 rounds self.position by {EPSILON * extent:.2g}, in cells of {finest(case):.2g}. {REMEDY}"


def finest(case: CaseTables) -> float:
    mesh = case.mesh
    return float((np.subtract(mesh.upper, mesh.lower) / mesh.cells).min() / 2**mesh.max_level)


def out_of_range(sizes: dict[str, np.ndarray]) -> str:
    name, ends = max(sizes.items(), key=lambda item: abs(item[1]).max())
    worst = ends[abs(ends).argmax()]
    return f"{name} reaches 1e{worst:.0f}" if abs(worst) > DECADES else ""


def faint_fields(survey: Survey, names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        values = survey.values(name)
        if values.size and 1e-14 < (share := np.ptp(values) / (abs(values).max() or 1)) < RESOLVED * EPSILON:
            yield f"{name} varies by only {share:.2g} of its size, which float32 cannot resolve. {REMEDY}"


def gas_cautions(survey: Survey, units: Units, gamma: float) -> Iterator[str]:
    density, pressure = (decades(survey.values(name)) - math.log10(units.density) for name in ("density", "pressure"))
    with np.errstate(all="ignore"):
        sound = np.sqrt(gamma * survey.fields["pressure"] / survey.fields["density"])
        speed = np.sqrt(sum(survey.fields[f"velocity_{axis}"] ** 2 for axis in survey.points))
        mach = finite(speed / sound).max(initial=0)
        square = sum(survey.fields[name] ** 2 for name in MAGNETIC * is_magnetic(survey.case.physics()))
        per_beta = finite(square / (2 * survey.fields["pressure"])).max(initial=0)
    signal = decades(np.append(finite(sound), survey.top_speed() + finite(sound).max(initial=0)))
    sizes = {"density times pressure": density + pressure, "the flux of energy": pressure + signal}
    sizes |= {"the square of the pressure": 2 * pressure[1:], "the square of the density": 2 * density[1:]}
    sizes["the flux of energy times the speed"] = np.array([pressure[0] + 2 * signal[0], pressure[1] + 2 * signal[1]])
    if beyond := out_of_range(sizes):
        yield f"{beyond}{', in the best unit of density' * bool(units)}, which is beyond float32's range. {REMEDY}"
    elif mach**2 * EPSILON * RESOLVED > 1:
        yield f"At Mach {mach:.3g}, float32 loses the pressure in the rounding of the kinetic energy. {REMEDY}"
    elif per_beta * EPSILON * RESOLVED > 1:
        yield f"At a beta of {1 / per_beta:.3g}, float32 loses the pressure in the rounding of the field's. {REMEDY}"
    elif (
        1e-14 < survey.top_speed() / finite(sound).max(initial=math.inf * (not finite(sound).size)) < RESOLVED * EPSILON
    ):
        yield f"The flow is so slow that float32 cannot resolve the pressure that it makes. {REMEDY}"
    else:
        yield from faint_fields(survey, ("density", "pressure"))


def water_cautions(survey: Survey, units: Units) -> Iterator[str]:
    case, depths, surfaces = survey.case, finite(survey.fields["depth"]), survey.values("surface")
    deepest = depths.max(initial=0)
    rounding = EPSILON * (deepest + abs(surfaces - units.datum).max(initial=0))
    if surfaces.size and 1e-12 * abs(surfaces).max() < (height := np.ptp(surfaces)) < RESOLVED * rounding:
        yield f"float32 rounds the surface by {rounding:.2g}, and its waves are only {height:.2g} high. {REMEDY}"
    if rain := case.equations.coefficients.get("rain"):
        points = {axis: along[..., None] for axis, along in lattice(case, 256).items()}
        times = midpoints((0, case.time.end), 256)
        rates = finite(rain.values if isinstance(rain, Series) else rain.evaluate(t=times, **points))
        # A dry start has the depth that the rain itself brings.
        deepest = max(deepest, rates.mean() * case.time.end) if rates.size else 0
        if (rates > 0).any():
            dt = case.time.cfl * finest(case) / (case.mesh.dimensions * math.sqrt(case.equations.gravity * deepest))
            if (added := rates[rates > 0].mean() * dt) < 25 * EPSILON * deepest:
                yield (
                    f"A step's rain is about {added:.2g} deep, and float32 rounds a depth of {deepest:.2g} "
                    f"by {EPSILON * deepest:.2g}, so much of it would be lost. {REMEDY}"
                )
    heights = finite(survey.fields["bed"]) - units.datum
    relief = np.ptp(heights) if heights.size else 0
    if not survey.wet.any() and relief and EPSILON * RESOLVED * abs(heights).max() > relief:
        yield f"float32 rounds the bed by {EPSILON * abs(heights).max():.2g}, and its relief is {relief:.2g}. {REMEDY}"
