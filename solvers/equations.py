"""What the engine needs to know about a system of conservation laws, dq/dt + div f(q) = 0."""

from typing import Any, ClassVar

import taichi as ti

from solvers.hll import flux_hll, outer_speeds
from solvers.types import Bool, Pair, State, Static


class Equations:
    """A set of equations at one point. `q` is a vector of conserved values, and `w` one of primitive values.

    A subclass names its fields and gives `flux` and `wave_speeds`; the other methods have defaults.
    """

    conserved_fields: tuple[str, ...]
    primitive_fields: tuple[str, ...]
    positive_fields: tuple[str, ...] = ()  # primitive fields that must stay above zero
    resting_fields: tuple[str, ...] = ()  # primitive fields that start at zero unless the case gives them
    refine_fields: tuple[str, ...]  # primitive fields that steer refinement unless the case names others
    riemann_solvers: ClassVar[tuple[str, ...]] = ("hll",)  # the first is the default

    # Attributes that device code reads from memory, so that changing their values compiles nothing.
    parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(self, dimensions: int, riemann: str | None = None) -> None:
        self.dimensions = dimensions
        self.riemann = riemann or self.riemann_solvers[0]

    def signature(self) -> tuple[Any, ...]:
        """Equations with equal signatures compile to the same device code."""
        return type(self), *(item for item in sorted(vars(self).items()) if item[0] not in self.parameters)

    def flux(self, w: State, axis: Static) -> State:
        """The flux of each conserved field along an axis."""
        raise NotImplementedError

    def wave_speeds(self, w: State, axis: Static) -> Pair:
        """The slowest and the fastest signal along an axis, with their signs."""
        raise NotImplementedError

    @ti.func
    def primitive(self, q: State) -> State:
        return q

    @ti.func
    def conserved(self, w: State) -> State:
        return w

    @ti.func
    def admissible(self, w: State) -> Bool:
        """Whether the equations make sense at `w`. NaN fails every comparison, and so fails here."""
        good = True
        for field in ti.static(range(len(self.primitive_fields))):
            if ti.static(self.primitive_fields[field] in self.positive_fields):
                good &= w[field] > 0
        return good

    @ti.func
    def change(self, w: State, slope: State, axis: Static) -> State:
        """A(w) times `slope`, where dw/dt + A(w) dw/dx = 0. This default is for primitive = conserved."""
        return self.flux(w + 0.5 * slope, axis) - self.flux(w - 0.5 * slope, axis)

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """Whether a strong shock lies between a cell's two neighbours along an axis."""
        return False

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        """The flux through a face. Where `careful` is set it must be one that keeps states admissible."""
        return flux_hll(self, left, right, outer_speeds(self, left, right, axis), axis)

    @ti.func
    def reflect(self, q: State, axis: Static) -> State:
        """The mirror image of `q` in a wall across an axis."""
        return q

    @ti.func
    def magnitude(self, w: State) -> State:
        """The size against which an error in each primitive field is judged."""
        return abs(w)
