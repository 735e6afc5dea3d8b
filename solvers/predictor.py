"""The first half of a MUSCL-Hancock step: a cell's slopes, and its state at the middle of the step."""

import taichi as ti

from solvers.stress import Stress
from solvers.system import Part
from solvers.types import Bool, Real, State, Static


class Predictor(Part):
    """A slope reaches from a cell's centre to its upper face, so the faces hold w - slope and w + slope."""

    @property
    def can_rest(self) -> bool:
        """Whether blocks are left as they are where `at_rest` holds throughout."""
        return False

    def at_rest(self, w: State, beside: State) -> Bool:
        """Whether two neighbouring cells are still, and nothing would pass between them."""
        raise NotImplementedError

    def is_empty(self, w: State) -> Bool:
        """Whether a cell at rest stays so against an open side too."""
        return False

    @ti.func
    def slope(self, before: State, w: State, after: State, limiter: Static) -> State:
        return limiter(w - before, after - w)

    @ti.func
    def adjust_slope(self, slope: State, before: State, w: State, after: State, axis: Static) -> State:
        """A last word on a slope, which knows its axis."""
        return slope

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """Whether a strong shock lies between a cell's neighbours. Its faces along the shock are then careful."""
        return False

    @ti.func
    def predictor_increment(self, w: State, slope: State, axis: Static) -> State:
        """What a cell loses along an axis in half a step, over dt / dx: (f(w + slope) - f(w - slope)) / 2."""
        above, below = self.system.on_face(axis, 1), self.system.on_face(axis, -1)
        return 0.5 * (above.flux(w + slope, axis) - below.flux(w - slope, axis))

    @ti.func
    def half_step(self, w: State, increment: State) -> State:
        """From the sum over the axes of dt / dx times `predictor_increment`."""
        return self.system.primitive(self.system.conserved(w) - increment)

    @ti.func
    def spreading(self, w: State, bend: Real) -> State:
        """What `w` gains in curved coordinates. `bend` is the time, times the faces' relative growth per length."""
        system = self.system
        q, flux = system.conserved(w), system.flux(w, ti.static(system.domain.curved_axis))
        return system.primitive(q - bend * (flux - Stress(system).hoop(w))) - system.primitive(q)

    @ti.func
    def may_curve(self, line: Static, axis: Static) -> Bool:
        """Whether WENO may put a parabola in the middle one of five cells. If not, that cell takes `slope`."""
        return not self.strong_shock(line[1], line[3], axis)

    @ti.func
    def jacobian_times(self, w: State, change: State, axis: Static) -> State:
        """A(w) times a small change, where A is the Jacobian in primitive variables. WENO alone asks."""
        odd = 0.5 * (self.predictor_increment(w, change, axis) - self.predictor_increment(w, -change, axis))
        return w - self.half_step(w, odd)

    @ti.func
    def admissible_faces(self, half: State, slope: State) -> Bool:
        """Whether the states on both of a cell's faces across an axis are."""
        system, good = self.system, True
        if ti.static(system.replaces("admissible")):
            good = system.admissible(half + slope) & system.admissible(half - slope)
        else:
            for field in ti.static(range(half.n)):
                if ti.static(system.primitive_fields[field] in system.positive_fields):
                    good &= half[field] > abs(slope[field])
        return good
