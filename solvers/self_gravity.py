"""What a gas keeps of its own gravity. The potential is solved for on the mesh, in `amr.gravity`."""

from typing import Any

import taichi as ti

from solvers.gravity import GasPart
from solvers.records import Records
from solvers.types import Real, State, Static

POTENTIAL, RATE = "potential", "potential_rate"
PULLS = ("self_gravity_x", "self_gravity_y", "self_gravity_z")  # the acceleration in the middle of the last step
TIDES = tuple(f"{name}_slope" for name in PULLS)  # its rise from a cell's centre to the upper face
FIRST_PULL = 2  # among the records
POTENTIAL_ENERGY = "potential_energy"


def record_names(dimensions: int, does_work: bool = True) -> tuple[str, ...]:
    return POTENTIAL, RATE, *PULLS[:dimensions], *TIDES[: dimensions * does_work]


def gauged_fields(equations: Any) -> list[str]:
    """Of the records, a gauge reads the potential alone."""
    hidden = set(equations.record_fields) - {POTENTIAL}
    return [name for name in equations.shown_fields if name not in hidden]


class SelfGravityRecords(GasPart, Records):
    def __init__(self, gas: Any) -> None:
        super().__init__(gas)
        self.potential = len(gas.fields)  # its place in a stored state. The rate follows, and then the pulls

    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        old[: q.n] = q
        return old

    @ti.func
    def drifted(self, stored: State, dt: Real) -> State:
        """With the potential carried on through a step, which is the first guess for the next solve."""
        stored[self.potential] += dt * stored[self.potential + 1]
        return stored

    @ti.func
    def mirrored(self, stored: State, axis: Static) -> State:
        stored[self.potential + FIRST_PULL + axis] *= -1
        return stored

    @ti.func
    def show(self, q: State) -> State:
        shown = q[: self.potential + 1]
        shown[: self.potential] = self.gas.primitive(q)
        return shown
