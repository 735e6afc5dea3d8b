"""The fields that a case's regions, integrals and own fields may name, and how each follows from a cell's state.

The derived ones mean what they do in `amr.analysis.derived`.
"""

import keyword
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

import solvers
from amr.analysis.derived import per_volume_names
from amr.analysis.magnetic import CURRENTS
from amr.case.names import check_names
from amr.case.parameters import names_in
from amr.case.scope import Scope
from amr.case.values import expression, table
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES, OPERATIONS, Program
from amr.expressions.parser import CALLS, CONSTANTS, chain
from amr.support.faults import Undecided, read_each
from amr.support.limits import MAX_FIELDS, MAX_FORMULA_LENGTH
from solvers.euler import ANGULAR_MOMENTUM, SWIRL, is_ideal_gas
from solvers.isothermal import Isothermal
from solvers.mhd import DIVERGENCE
from solvers.sources import counter_name
from solvers.system import MAGNETIC, System, is_magnetic

REPLACEABLE = ("temperature", "entropy")  # by a case's own definition
SLOPE = "slope of "


def slope(field: str, axis: str) -> str:
    return f"{SLOPE}{field} along {axis}"


def length(*components: Program) -> Program:
    return (*chain("add", [(*component, 2.0, "pow") for component in components]), "sqrt")


def curl(vector: str, axes: Collection[str]) -> list[Program]:
    """Its three components. Nothing varies along an axis that the mesh lacks."""

    def component(a: str, b: str) -> Program:
        rise, fall = slope(f"{vector}_{b}", a), slope(f"{vector}_{a}", b)
        if a in axes:
            return (rise, fall, "sub") if b in axes else (rise,)
        return (fall, "neg") if b in axes else (0.0,)

    return [component(a, b) for a, b in ("yz", "zx", "xy")]


class Quantities:
    def __init__(self, physics: solvers.Equations, gas_constant: float, own: Mapping[str, Expression]) -> None:
        """`own` are the case's fields, each of which may use those before it."""
        self.physics, self.axes, self.own = physics, AXES[: physics.dimensions], own
        self.state = tuple(dict.fromkeys((*physics.shown_fields, *physics.primitive_fields, *physics.conserved_fields)))
        self.counter = (counter_name(physics),) * System(physics).sources.is_stiff  # which only files hold
        self.counter += ("solid",) * System(physics).domain.solid
        self.is_magnetised = is_magnetic(physics)
        self.counter += (DIVERGENCE,) * self.is_magnetised
        self.velocity = [f"velocity_{axis}" for axis in (AXES if self.is_magnetised else self.axes)]
        magnetic = self.magnetic()
        # These give way to a parameter or a field of the case's own, so none is defined through another.
        self.yielding = tuple(name for name in magnetic if name not in self.state)
        derived = self.motion() | self.gas(gas_constant) | self.water() | magnetic
        self.derived = {name: program for name, program in derived.items() if name not in self.state}

    def motion(self) -> dict[str, Program]:
        physics, velocity = self.physics, self.velocity
        both = [name for name in physics.shown_fields if name in physics.primitive_fields]
        formulas: dict[str, Program] = {}
        if (shown := "surface" if "surface" in both else physics.shown_fields[0]) in both:
            formulas["schlieren"] = length(*((slope(shown, axis),) for axis in self.axes))
        if set(velocity) <= set(both):
            formulas["speed"] = length(*((name,) for name in (*velocity, *SWIRL[: System(physics).domain.swirl > 0])))
            curls = {f"vorticity_{axis}": form for axis, form in zip(AXES, curl("velocity", self.axes), strict=True)}
            if len(velocity) == 3:
                formulas |= curls | {"vorticity": length(*curls.values())}
            if len(self.axes) == 2:
                formulas["vorticity"] = curls["vorticity_z"]
        return formulas

    def gas(self, gas_constant: float) -> dict[str, Program]:
        gas: Any = self.physics
        tracers = per_volume_names({"tracers": list(gas.tracers)}) if isinstance(gas, solvers.Euler) else {}
        formulas: dict[str, Program] = {name: (tracer, "density", "mul") for tracer, name in tracers.items()}
        if System(gas).domain.swirl:
            formulas[ANGULAR_MOMENTUM] = SWIRL[1], "lever arm", "mul"
        temperature = "pressure", "density", "div", 1 / gas_constant, "mul"
        if isinstance(gas, Isothermal):
            pressure, mach = ("density", gas.speed_of_sound**2, "mul"), ("speed", 1 / gas.speed_of_sound, "mul")
            formulas |= {"pressure": pressure, "mach": mach, "temperature": temperature}
        elif is_ideal_gas(gas):
            formulas["temperature"] = temperature
            formulas["entropy"] = "pressure", "density", float(gas.gamma), "pow", "div"
            formulas["mach"] = "speed", "pressure", "density", "div", float(gas.gamma), "mul", "sqrt", "div"
        return formulas

    def magnetic(self) -> dict[str, Program]:
        if not self.is_magnetised:
            return {}
        squared = chain("add", [(name, 2.0, "pow") for name in MAGNETIC])
        currents = curl("magnetic", self.axes)
        return {
            "magnetic_field": (*squared, "sqrt"),
            "magnetic_pressure": (*squared, 0.5, "mul"),
            "beta": (*squared, 0.0, "eq", math.inf, "pressure", 2.0, "mul", *squared, "div", "where"),
            "alfven_speed": (*squared, "density", "div", "sqrt"),
            **dict(zip(CURRENTS, currents, strict=True)),
            "current": length(*currents),
        }

    def water(self) -> dict[str, Program]:
        water = self.physics
        if not isinstance(water, solvers.ShallowWater):
            return {}
        ratio = "speed", "depth", float(water.gravity), "mul", "sqrt", "div"
        return {"froude": ("depth", float(water.dry_depth), "gt", *ratio, 0.0, "where")}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.state, *self.derived, "level", *self.counter, *self.own)))

    @property
    def in_snapshots(self) -> tuple[str, ...]:
        """A reader runs no class, and so has the conserved fields of the built-in kinds alone."""
        physics = self.physics
        known = is_ideal_gas(physics) or isinstance(physics, Isothermal | solvers.ShallowWater)
        return tuple(name for name in self.names if known or name not in self.state or name in physics.shown_fields)

    def unhidden(self, names: Iterable[str], parameters: Collection[str]) -> list[str]:
        """Those that mean a field in an expression. A parameter such as `beta` hides the magnetic field of its name."""
        return [name for name in names if name not in self.yielding or name not in parameters]

    def expanded(self, program: Program) -> Program:
        """In terms of the state, its slopes, the level, the place and the time. Raises ValueError if it cannot be."""
        items: list[float | str] = []
        for item in program:
            if item in self.counter:
                raise ValueError(f"uses {item}, which only the files hold.")
            inner = self.own[str(item)].program if item in self.own else self.derived.get(str(item))
            items += self.expanded(inner) if inner and item not in OPERATIONS else [item]
            if len(items) > MAX_FORMULA_LENGTH:
                raise ValueError(f"has over {MAX_FORMULA_LENGTH} terms and operations, with those of its fields.")
        return tuple(items)

    def is_positive(self, program: Program) -> bool:
        """Whether an expanded program is, in any admissible state."""
        formula = Expression("", program)
        ranges = {name: (1e-20, 1e20) for name in formula.variables if name in self.physics.positive_fields}
        anything = dict.fromkeys(formula.variables, (-np.inf, np.inf))
        is_beta = "beta" in self.yielding and program == self.expanded(self.derived["beta"])
        return is_beta or program == ("energy",) or bool(formula.bounds(**anything | ranges)[0] > 0)


def slopes_in(program: Program) -> list[str]:
    """The fields whose slopes an expanded program needs."""
    return list(dict.fromkeys(str(item).split()[2] for item in program if str(item).startswith(SLOPE)))


def built_in(scope: Scope, own: Mapping[str, Expression]) -> Quantities:
    return Quantities(scope.physics, scope.term("gas_constant") or 1.0, own)


def own_fields(value: Any, scope: Scope) -> dict[str, Expression]:
    """The table `output.fields`."""
    if len(table(value)) > MAX_FIELDS:
        raise ValueError(f"has {len(value)} entries, and the limit is {MAX_FIELDS}.")
    if not value:
        return {}
    given, earlier = built_in(scope, {}), list[str]()
    taken = [name for name in given.names if name in given.state or name not in (*REPLACEABLE, *given.yielding)]

    def field(name: str, entry: Any) -> Expression:
        usable = [other for other in given.in_snapshots if other not in value or other in taken] + earlier
        try:
            check_names([name], [*taken, *earlier, *scope.physics.record_fields])
        finally:
            earlier.append(name)
        if keyword.iskeyword(name) or name in (*CALLS, *CONSTANTS, *OPERATIONS, *scope.parameters):
            raise ValueError("has the name of a parameter, or of a word of expressions. Rename it.")
        if waiting := [other for other in list(value)[len(earlier) - 1 :] if other in words_of(entry, usable, scope)]:
            raise ValueError(f"uses {waiting[0]}, but a field may use only those that are defined before it.")
        return expression(entry, scope, (*scope.axes, "t", *given.unhidden(usable, scope.parameters)))

    return read_each(value, field)


def words_of(entry: Any, known: Collection[str], scope: Scope) -> set[str]:
    return names_in(entry) - {*known, *scope.parameters}


def quantities(scope: Scope) -> Quantities:
    """With the case's own fields, which stand in a later table."""
    output = scope.document.get("output")
    try:
        return built_in(scope, own_fields(output.get("fields", {}) if isinstance(output, dict) else {}, scope))
    except ValueError:
        raise Undecided from None


def cell_formula(value: Any, scope: Scope) -> Expression:
    """An expression that the device works out in each cell."""
    known = quantities(scope)
    formula = expression(value, scope, (*scope.axes, "t", *known.unhidden(known.names, scope.parameters)))
    known.expanded(formula.program)
    return formula
