"""Trying a case's rates, coefficients and equilibrium on its initial state, before anything is compiled."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

import solvers
from amr.case.boundary import WALLS
from amr.case.messages import Fault
from amr.case.survey import Survey, along_side, finite, lattice, midpoints
from amr.case.tables import CaseTables
from amr.case.terms import DIFFUSION, active_rates, has_temperature
from amr.errors import InputError
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES, Array
from amr.inputs import Raster
from amr.support.faults import Location, listed
from solvers.system import MAGNETIC, System, after_velocity, is_magnetic

INSTANT = 10.0  # seconds, in which a long wave gets nowhere
LINES, STRETCHES, SAMPLES = 64, 8, 2048  # along which an equilibrium's weight is added up
IMBALANCE = {False: 2e-3, True: 2e-2}  # the share of that weight which is let through, by whether it comes from a file


def initial_state(case: CaseTables) -> dict[str, Array]:
    """Each value that a formula may name and that follows without running a class, where the state is valid."""
    survey, physics = Survey(case), case.physics()
    given = survey.points | survey.fields
    state = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
    tests = [np.isfinite(values) for values in state.values()] + [state[name] > 0 for name in physics.positive_fields]
    valid = np.all(tests, axis=0)
    state = {name: values[valid] for name, values in state.items()}
    if isinstance(physics, solvers.Euler | solvers.ShallowWater):
        mass, axes = state[physics.fields[0]], AXES[: after_velocity(physics) - 1]
        state |= {f"momentum_{axis}": mass * state[f"velocity_{axis}"] for axis in axes}
    if isinstance(physics, solvers.Euler):
        if "energy" in physics.fields:
            kinetic = sum(state[f"momentum_{axis}"] * state[f"velocity_{axis}"] for axis in axes) / 2
            magnetic = sum(state[name] ** 2 for name in MAGNETIC * is_magnetic(physics)) / 2
            state["energy"] = state["pressure"] / (physics.gamma - 1) + kinetic + magnetic
        if has_temperature(physics):
            state["temperature"] = state["pressure"] / (state["density"] * case.equations.terms.get("gas_constant", 1))
    return state | {"t": np.zeros(valid.sum())}


def probe_formula(location: Location, formula: Expression, state: dict[str, Array], signed: bool) -> Iterator[Fault]:
    if formula.variables and formula.variables <= state.keys():
        values = formula.evaluate(**state)
        if (wrong := ~(np.isfinite(values) & (signed | (values >= 0)))).any():
            shown = [name for name in state if name in "xyz" or name in formula.variables]
            place = ", ".join(f"{name} = {state[name][wrong.argmax()]:.6g}" for name in shown)
            rule = "finite" if signed else "finite, and 0 or more"
            cause = f"is {values[wrong.argmax()]:.6g} at {place}, in the initial state. It must be {rule}."
            yield location, ValueError(cause)


def probe_equilibrium(case: CaseTables) -> Iterator[str]:
    """Along lines through the domain, the pressure must rise by the weight of the gas."""
    given, gravity = case.equations.terms["equilibrium"], case.equations.coefficients
    if timed := [name for name, source in gravity.items() if name.startswith("gravity_") and "t" in source.variables]:
        yield f"needs a gravity that does not change, and that along {listed(name[-1] for name in timed)} uses t."
        return
    mesh, factor = case.mesh, 1 if "pressure" in given else case.equations.sound_speed**2
    allowed = IMBALANCE[any(isinstance(source, Raster) for source in (*given.values(), *gravity.values()))]
    across = lattice(case, round(LINES ** (mesh.dimensions / max(mesh.dimensions - 1, 1))) // 4)
    for axis, name in enumerate(across):
        span = mesh.lower[axis], mesh.upper[axis]
        others = {key: at[..., None] for key, at in across.items() if key != name}
        inside, ends = others | {name: midpoints(span, STRETCHES * SAMPLES)}, np.linspace(*span, STRETCHES + 1)
        ends[[0, -1]] += np.array([1e-9, -1e-9]) * (span[1] - span[0])
        for field, source in given.items():
            if (wrong := ~((values := source.evaluate(**inside)) > 0) | np.isinf(values)).any():
                at = {key: np.broadcast_to(inside[key], wrong.shape).flat[wrong.argmax()] for key in across}
                place = ", ".join(f"{key} = {value:.6g}" for key, value in at.items())
                yield f"has a {field} of {values.flat[wrong.argmax()]:g} at {place}. It must be positive and finite."
                return
        pressure = factor * given.get("pressure", given["density"]).evaluate(**others, **{name: ends})
        pull = gravity[f"gravity_{name}"].evaluate(**inside) if f"gravity_{name}" in gravity else 0
        weights = given["density"].evaluate(**inside) * pull * (span[1] - span[0]) / (STRETCHES * SAMPLES)
        weights = weights.reshape(*weights.shape[:-1], STRETCHES, SAMPLES)
        rise, weight = np.diff(pressure), weights.sum(-1)
        slack = allowed * abs(weights).sum(-1) + 4 * abs(weights).max(-1) + 1e-9 * pressure[..., 1:]
        if (wrong := ~(abs(rise - weight) <= slack)).any():
            worst = np.unravel_index(wrong.argmax(), wrong.shape)
            stretch = f"from {name} = {ends[worst[-1]]:.4g} to {ends[worst[-1] + 1]:.4g}"
            found = f"its pressure changes by {rise[worst]:.6g}, and its weight is {weight[worst]:.6g}"
            yield f"is not at rest under equations.gravity: {stretch} {found}."
            return
        if case.boundary.periodic[axis] and not np.allclose(pressure[..., 0], pressure[..., -1], 1e-6, 0):
            yield f"has another pressure at each end of {name}, which is periodic."
            return


def probe_walls(case: CaseTables) -> Iterator[Fault]:
    for key, side in case.boundary.by_name().items():
        for part in (part for part in side if part.kind in WALLS and len(side) == 1 and not part.where):
            for name, source in part.fields.items():
                values = source.evaluate(**along_side(case, key)) if isinstance(source, Expression) else np.ones(1)
                if (wrong := ~np.isfinite(values) | ((values <= 0) & (name == "temperature"))).any():
                    rule = "positive and finite" if name == "temperature" else "finite"
                    yield ("boundary", key, name), ValueError(f"reaches {values[wrong][0]:.6g}. It must be {rule}.")


def probe_terms(case: CaseTables) -> Iterator[Fault]:
    terms = case.equations.terms
    formulas: dict[Location, Expression] = {("equations", name): terms[name] for name in DIFFUSION if name in terms}
    formulas |= {("equations", "rates", name): rate for name, rate in active_rates(terms).items()}
    if any(formula.variables for formula in formulas.values()):
        with np.errstate(all="ignore"), suppress(InputError):  # a function's own fault is reported when it is sampled
            state = initial_state(case)
            for location, formula in formulas.items():
                yield from probe_formula(location, formula, state, signed=location[1] == "rates")
    yield from probe_walls(case)
    if "equilibrium" in terms:
        yield from ((("equations", "equilibrium"), ValueError(fault)) for fault in probe_equilibrium(case))
    named = {name for formula in formulas.values() for name in formula.variables}
    heats = {"temperature", "cooling", "conductivity"} & {*named, *terms}
    if heats and "gas_constant" not in terms and case.parameters.get("gas_constant", 1) != 1:
        cause = 'does not set equations.gas_constant, which stays 1. Add gas_constant = "gas_constant" there.'
        yield ("parameters", "gas_constant"), ValueError(cause)
    system = System(case.physics())
    for key, used in (("rate", system.sources.is_stiff), ("diffusion", system.terms.diffusion)):
        tolerance = getattr(case.scheme, f"{key}_tolerance")
        if used and tolerance and tolerance < 1e-5 and case.compute.precision == "float32":
            yield ("scheme", f"{key}_tolerance"), ValueError(f"must be 1e-5 or more in float32, not {tolerance:g}.")


def term_cautions(case: CaseTables) -> Iterator[str]:
    if (uplift := case.equations.terms.get("uplift")) and uplift.duration > INSTANT:
        yield f"equations.uplift takes until t = {uplift.duration:g} in its file. All of it happens at t = 0 here."
    if curve := case.equations.terms.get("cooling"):
        low, high = np.exp(curve.temperatures[[0, -1]])
        with np.errstate(all="ignore"):
            state = initial_state(case)
            found = finite(state["pressure"] / state["density"] / case.equations.terms.get("gas_constant", 1))
        span = f"equations.cooling runs from a temperature of {low:.4g} to {high:.4g}"
        if found.max(initial=0) > high * (1 + 1e-9):
            yield f"{span}, and the gas reaches {found.max():.4g}. Its last power law goes on. Check gas_constant."
        elif found.size and found.max() < low * (1 - 1e-9):
            yield f"{span}, and the gas starts below it, at {found.max():.4g} or less. Check gas_constant."
        if dict(curve.options).get("floor", low) < low * (1 - 1e-9):
            yield f"{span}, so cooling stops there and not at its floor."
