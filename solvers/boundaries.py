"""The states beyond the domain's sides, and the fluxes through them.

`last` and `second` are the two cells inside a side, and `offset` counts cells along the axis from the one that is being
copied or mirrored. `far` is the far field: the primitive fields of `last` at t = 0, and then how far they continue the
slope that they had there, from 0 to 1.
"""

import taichi as ti

from solvers.subclassing import replaces
from solvers.system import Part
from solvers.types import Bool, Int, Pair, Real, State, Static


class Boundaries(Part):
    @property
    def uses_far_field(self) -> bool:
        """On every side that is not a wall. An "open" one always does."""
        return replaces(self, "continued", "bounded")

    @property
    def needs_wall_flux(self) -> bool:
        """False promises that the Riemann solver passes nothing between a state and its mirror image."""
        return True

    @property
    def extends_alone(self) -> bool:
        """Whether `extend` is the whole rule for open sides, as a user's own is unless it has `bounded` beside it."""
        return replaces(self, "extend") and not replaces(self, "bounded")

    @property
    def follows_rivers(self) -> bool:
        """Whether a given level or discharge is met to second order: see `amr.mesh.rivers`."""
        return False

    @ti.func
    def wall_flux(self, flux: State, w: State, inflow: Real, side: Int, axis: Static) -> State:
        """The flux through a wall on one side (-1 or 1) of `w`, without any part that a mirror does not reverse."""
        return 0.5 * (flux - self.system.reflect(flux, axis))

    @ti.func
    def impose(self, w: State, given: State, present: State) -> State:
        """Put the fields that a boundary gives into a state from the interior."""
        return ti.select(present, given, w)

    @ti.func
    def extend(self, last: State, second: State, distance: Int, side: Int, spacing: Real, axis: Static) -> State:
        """The state so many cells beyond an open side (-1 or 1) of the domain."""
        return last

    @ti.func
    def continued(self, q: State, last: State, second: State, offset: Int, step: Real, axis: Static) -> State:
        """`q` as it would be so many cells further on, if those are `step` wide and the state is at rest."""
        return q

    @ti.func
    def bounded(self, q: State, last: State, second: State, far: State, offset: Int, step: Real, axis: Static) -> Pair:
        """The copied state `q`, held so that it can neither feed nor dam the flow, and whether nothing may come in."""
        return q, False

    @ti.func
    def far_state(self, q: State, far: State) -> State:
        """The far field's conserved values, in place of `q`."""
        return self.system.conserved(far[: q.n])

    @ti.func
    def enters(self, flux: State, w: State, side: Int) -> Bool:
        """Whether a flux carries the first field into the domain, through its lower (-1) or upper (1) side."""
        return ti.select(w[0] < 0, -side, side) * flux[0] < 0
