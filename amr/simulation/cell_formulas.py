"""A case's integrands, regions and derived refinement fields, as formulas in the device's values and units."""

from typing import Any

from amr.case import Case, Expression
from amr.case.quantities import slope, slopes_in
from amr.case.units import Units
from amr.engine.problem import Postfix
from amr.expressions.operations import Program
from amr.mesh.cell_formulas import INTEGRAND, RANGED, REGION
from amr.mesh.criteria import GRADIENT, KINDS, POSITIVE, ROTATION, SIGNED, TOLERANCE
from amr.simulation.terms import TermFormulas, scaled
from solvers.system import MAGNETIC, System


class CaseFormulas:
    def __init__(self, case: Case, system: System, units: Units) -> None:
        self.case, self.system, self.units, self.quantities = case, system, units, case.quantities()
        self.terms = terms = TermFormulas(case, system, units)
        self.values: dict[str, list[Any]] = {"t": ["time"]}
        for kind, names in (("shown", system.shown_fields), ("q", system.fields), ("w", system.primitive_fields)):
            self.values |= {name: terms.in_case_units(f"{kind} {n}", name, kind == "q") for n, name in enumerate(names)}
        for along, axis in enumerate(self.quantities.axes):
            self.values[axis] = [f"point {along}"]
            for n, name in enumerate(system.primitive_fields):
                self.values[slope(name, axis)] = [f"slope {along} {n}", *scaled(units.scale(name))]

    def numbered(self, kind: str, programs: list[Program]) -> dict[str, Postfix]:
        formulas = (Expression("", self.quantities.expanded(program)) for program in programs)
        return {f"{kind} {n}": self.terms.translated(formula, self.values) for n, formula in enumerate(formulas)}

    def kind_of(self, name: str) -> str:
        program = self.quantities.expanded((name,))
        if fields := slopes_in(program):
            return GRADIENT if name == "schlieren" or fields[0] in MAGNETIC else ROTATION
        return POSITIVE if self.quantities.is_positive(program) else SIGNED

    def criteria(self) -> dict[str, Postfix]:
        refine, forms = self.case.refine, dict[str, Postfix]()
        derived = [name for name in refine.fields if name not in self.system.primitive_fields]
        if not derived:
            return forms
        by_kind: dict[str, list[Program]] = {
            kind: [(name,) for name in derived if self.kind_of(name) == kind] for kind in KINDS
        }
        for n, program in enumerate(by_kind[GRADIENT]):
            field = slopes_in(self.quantities.expanded(program))[0]
            by_kind[GRADIENT][n] = (*program, 1 / self.units.scale(field), "mul")  # as the magnitudes are
        for kind, programs in by_kind.items():
            forms |= self.numbered(kind, programs)
        velocity: list[Program] = [(name,) for name in self.quantities.velocity if by_kind[ROTATION]]
        return forms | self.numbered(RANGED, by_kind[SIGNED] + velocity) | {TOLERANCE: [refine.tolerance]}

    def water_pushes(self) -> list[Postfix]:
        """The hydrostatic force on a solid, over the water's density. Its momentum has no books to give that."""
        axes = range(self.system.dimensions) if self.system.has_terrain and self.system.domain.solid else ()
        return [["w 0", "square", f"wall {axis}", "mul", 0.5 * self.system.gravity, "mul"] for axis in axes]

    def all(self) -> dict[str, Postfix]:
        case = self.case
        forms = self.numbered(INTEGRAND, [formula.program for formula in case.output.integrals.values()])
        forms |= {f"{INTEGRAND} {n}": push for n, push in enumerate(self.water_pushes(), len(forms))}
        if self.system.terms.self_gravity:  # which the engine works out by itself
            forms[f"{INTEGRAND} {len(forms)}"] = [0.0]
        if not case.mesh.max_level:
            return forms
        tests = [region.where.program for region in case.refine.regions if region.tests_fields]
        return forms | self.numbered(REGION, tests) | self.criteria()
