"""A case's self-gravity, as the engine takes it."""

from collections.abc import Collection, Mapping

from amr.case import Case
from amr.case.self_gravity import TOLERANCE, mirrors_of
from amr.case.units import Units
from amr.engine.problem import Postfix
from amr.gravity.settings import FREE, MIRROR, WRAPPED, SelfGravity
from solvers.gravity import GRAVITY
from solvers.system import System


def gravity_of(case: Case, system: System, units: Units) -> SelfGravity | None:
    if not (given := case.equations.terms.get("self_gravity")):
        return None
    isolated, mirrors = given["boundary"] == "isolated", mirrors_of(case)
    sides = [MIRROR if name in mirrors else FREE if isolated else WRAPPED for name in case.boundary.by_name()]
    tolerance = given.get("tolerance", TOLERANCE)
    balanced = [is_balanced(case, system, axis, mirrors) for axis in range(case.mesh.dimensions)]
    return SelfGravity(
        given["constant"] * units.density, isolated, tolerance, case.refine.jeans or 0.0, sides, balanced
    )


def is_balanced(case: Case, system: System, axis: int, mirrors: Collection[str]) -> bool:
    """Whether the gas's pull on itself is the only source of momentum along an axis, and has no net force."""
    is_radial = axis == 0 and system.domain.curvature > 0
    pushed = GRAVITY[axis] in case.equations.coefficients or system.sources.is_users
    changed = {0, 1 + axis} & set(system.sources.stiff_fields)
    return not (is_radial or pushed or changed or any(name[0] == "xyz"[axis] for name in mirrors))


def with_own_pull(coefficients: Mapping[str, Postfix], dimensions: int) -> dict[str, Postfix]:
    """Gravity's coefficients, with the gas's own added to any that the case gives."""
    return {
        name: [f"pull {axis}", *([*coefficients[name], "add"] if name in coefficients else [])]
        for axis, name in enumerate(GRAVITY[:dimensions])
    }
