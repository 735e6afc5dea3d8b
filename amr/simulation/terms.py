"""A case's rates, cooling, diffusion and equilibrium, as formulas in the device's values and units."""

import math
from collections.abc import Callable
from typing import Any

from amr.case import Case, Expression
from amr.case.terms import active_rates, has_temperature
from amr.case.units import Units
from amr.engine.problem import Postfix
from amr.expressions.operations import OPERATIONS
from amr.mesh.tables import CurveTable
from amr.physics.stiff import COOLING, rate_of
from solvers import Euler
from solvers.equilibrium import RECORDS
from solvers.isothermal import Isothermal
from solvers.system import System, after_velocity

HIGHEST_POWER = 8  # that is taken by products
RAMP = {"float64": 1e-3, "float32": 2e-2}  # the share of its floor over which cooling sets in, beside other rates


class TermFormulas:
    def __init__(self, case: Case, system: System, units: Units) -> None:
        self.case, self.system, self.units, self.terms = case, system, units, case.equations.terms
        self.gas_constant = self.terms.get("gas_constant", 1.0)
        self.isothermal = isinstance(system.equations, Isothermal)

    def in_case_units(self, value: str, name: str, conserved: bool = False) -> list[Any]:
        return [
            value,
            *scaled(self.units.scale(name, conserved)),
            *[self.units.offset(name), "add"] * bool(self.units.offset(name)),
        ]

    def translated(self, formula: Expression, values: dict[str, list[Any]]) -> list[Any]:
        items: list[Any] = []
        for item in formula.program:
            exponent = items[-1] if item == "pow" and isinstance(items[-1], float) else math.nan
            if abs(exponent) <= HIGHEST_POWER and (2 * exponent).is_integer():
                items[-1] = f"power {exponent}"
            else:
                items += [item] if item in OPERATIONS else values.get(item, [item])  # type: ignore[arg-type]
        return items

    def gas_values(self, per_density: list[Any]) -> dict[str, list[Any]]:
        """From the formula for p / rho."""
        density = self.in_case_units("w 0", "density")
        values = {"density": density, "pressure": [*density, *per_density, "mul"]}
        if has_temperature(self.system.equations):
            values["temperature"] = [*per_density, 1 / self.gas_constant, "mul"]
        return values

    def rates(self) -> dict[str, Postfix]:
        system, values = self.system, dict[str, list[Any]]()
        per_density: list[Any] = [f"w {after_velocity(system)}", "w 0", "div"]
        if isinstance(system.equations, Euler):
            values = self.gas_values([self.case.equations.sound_speed**2] if self.isothermal else per_density)
        values |= {name: self.in_case_units(f"q {n}", name, True) for n, name in enumerate(system.fields)}
        values |= {name: self.in_case_units(f"w {n}", name) for n, name in enumerate(system.primitive_fields)}
        given = active_rates(self.terms)
        rates = {name: self.translated(given[name], values) + scaled(1 / self.units.density) for name in given}
        if system.terms.cooling:
            return {COOLING: [self.cooling_table()]}
        if "cooling" in self.terms:
            table, width = self.cooling_table(), RAMP[self.case.compute.precision]
            ramp = [*per_density, "log", float(table.times[0]), "sub", 1 / width, "mul", 0.0, "max", 1.0, "min"]
            loss = [*per_density, "log", table, "exp", "w 0", "mul", "w 0", "mul", *ramp, "mul"]
            rates["energy"] = [*rates.get("energy", [0.0]), *loss, "sub"]
        return {rate_of(name): rate for name, rate in rates.items()}

    def cooling_table(self) -> CurveTable:
        """Of logarithms: the loss over the density squared against p / rho."""
        curve = self.terms["cooling"]
        options = dict(curve.options)
        temperatures, losses = curve.from_floor(math.log(options.get("floor", 1e-300)))
        losses = losses + math.log(options.get("scale", 1)) + math.log(self.units.density)
        return CurveTable(temperatures + math.log(self.gas_constant), losses, held=True)

    def diffusion(self) -> dict[str, Postfix]:
        per_unit = 1 / self.units.density
        factors = {
            "viscosity": per_unit,
            "conductivity": per_unit / self.gas_constant,
            "diffusivity": 1.0,
            "resistivity": 1.0,
        }
        return {
            name: [*self.translated(self.terms[name], self.gas_values(["p / rho"])), factors[name], "mul"]
            for name in self.system.terms.diffusion
        }

    def all(self, postfix_of: Callable[[Any], Postfix]) -> dict[str, Postfix]:
        rest = zip(RECORDS, self.terms.get("equilibrium", {}).values(), strict=False)
        equilibrium = {name: [*postfix_of(source), *scaled(1 / self.units.density)] for name, source in rest}
        return self.rates() | self.diffusion() | equilibrium


def scaled(factor: float) -> list[Any]:
    return [factor, "mul"] * (factor != 1)
