"""A case's self-gravity, as the engine takes it."""

from collections.abc import Mapping

from amr.case import Case
from amr.case.self_gravity import TOLERANCE, mirrors_of
from amr.case.units import Units
from amr.engine.problem import Postfix
from amr.gravity.settings import FREE, MIRROR, WRAPPED, SelfGravity
from solvers.gravity import GRAVITY


def gravity_of(case: Case, units: Units) -> SelfGravity | None:
    if not (given := case.equations.terms.get("self_gravity")):
        return None
    isolated, mirrors = given["boundary"] == "isolated", mirrors_of(case)
    sides = [MIRROR if name in mirrors else FREE if isolated else WRAPPED for name in case.boundary.by_name()]
    tolerance = given.get("tolerance", TOLERANCE)
    return SelfGravity(given["constant"] * units.density, isolated, tolerance, case.refine.jeans or 0.0, sides)


def with_own_pull(coefficients: Mapping[str, Postfix], dimensions: int) -> dict[str, Postfix]:
    """Gravity's coefficients, with the gas's own added to any that the case gives."""
    return {
        name: [f"pull {axis}", *([*coefficients[name], "add"] if name in coefficients else [])]
        for axis, name in enumerate(GRAVITY[:dimensions])
    }
