"""Terms that are not the divergence of a flux: sources, and non-conservative products.

A source is integrated by the explicit midpoint rule, so a step sees it twice: S0 before it has acted, and S1 after half
a step. z = 2 |S1 - S0| / |S0| then estimates dt times the source's fastest rate, at no further cost.
"""

from typing import Any

import taichi as ti

from solvers.subclassing import built_in, offers, replaces
from solvers.system import Part, System
from solvers.types import NOTHING, Pair, Real, Slopes, State, Static

RESOLVED = 0.25  # the greatest z, at which a decay is 1% out after each factor of e
NEGLIGIBLE = 0.01  # a step may have any z if S1 - S0 changes no field by more than this share of its magnitude
RUINED = 4.0  # stands in for z where half a step of the source leaves no admissible state
TRACE = 1e-7  # below this share of its usual size, a field need not keep its relative accuracy under stiff sources
REVERSAL = 1000.0  # the most by which S1 counts as exceeding S0, when it turns against it


class Sources(Part):
    gravity_axes: tuple[int, ...] = ()  # along which the scheme balances a gas's weight: see `solvers.gravity`

    @property
    def active(self) -> bool:
        """Whether `apply_source` and `source_increment` are called at all."""
        return self.is_users

    @property
    def is_users(self) -> bool:
        return self.system.replaces("source") or replaces(self, "apply_source", "source_increment")

    @property
    def has_own_post_step(self) -> bool:
        """What a user's own changes is booked."""
        return replaces(self, "post_step")

    @property
    def makes_first_field(self) -> bool:
        return self.is_users or self.has_own_post_step

    @property
    def ledgers(self) -> tuple[str, ...]:
        """The names of what `exchange` adds to the first field or takes from it. With none it is not called."""
        return ()

    def exchange(self, q: State, old: State, dt: Real) -> Pair:
        """After `post_step`: the state, the records of `old` that have changed, and an amount for each ledger."""
        raise NotImplementedError

    @property
    def has_own_rates(self) -> bool:
        return offers(self.system.equations, "stiff_source")

    @property
    def is_stiff(self) -> bool:
        """Whether any source is split off from the step, to be integrated with error control."""
        return bool(self.system.terms.rates) or self.has_own_rates

    @property
    def stiff_fields(self) -> tuple[int, ...]:
        """The places of the conserved fields that those may change."""
        system, every = self.system, self.has_own_rates
        evolved = (item for item in enumerate(system.fields) if item[1] != system.terrain_field)
        return tuple(place for place, name in evolved if every or name in system.terms.rates)

    @ti.func
    def stiff_sizes(self, q: State) -> State:
        """Against these the errors of a substep are judged."""
        return abs(q)

    @ti.func
    def least_sizes(self, q: State) -> State:
        """And against these too, which follow from the state before the first substep."""
        return TRACE * abs(self.system.conserved(self.system.magnitude(self.system.primitive(q))))

    def keeps_sign(self, field: int) -> Any:
        """Whether a stiff source stops taking from a field once it has run out."""
        return False

    @ti.func
    def after_rates(self, q: State, old: State) -> State:
        """A last word on what stiff sources have left."""
        return q

    @ti.func
    def apply_source(self, w: State, dt: Real) -> State:
        """`w` after the source has acted for a time."""
        return self.system.primitive(self.system.conserved(w) + dt * self.system.source(w))

    @ti.func
    def source_increment(self, half: State, slopes: Slopes, dt_over_dx: Static, dt: Real) -> State:
        """What a cell loses in a step to the terms that act within it."""
        return -dt * self.system.source(half)

    @ti.func
    def bulge_increment(self, slopes: Slopes, bulges: Slopes, dt_over_dx: Static) -> State:
        """What a cell loses besides, where WENO has made it a parabola."""
        return ti.Vector([NOTHING] * slopes.m)

    @ti.func
    def one_sided_flux(self, flux: State, side: Static, axis: Static) -> State:
        """A face's flux as the cell below (-1) or above (1) takes it. They differ by a non-conservative term."""
        return flux

    @ti.func
    def post_step(self, q: State, old: State, dt: Real) -> State:
        """A last word on a cell's new state, for what is split off from the step. `old` has the records too."""
        return q


def counter_name(equations: Any) -> str:
    """Of the field in files that holds each cell's substeps. A user's field of that name keeps it."""
    name = "substeps"
    while name in (*equations.shown_fields, *equations.fields, *equations.record_fields):
        name += "_"
    return name


class WatchedSite:
    """Notes which coefficients are asked for."""

    def __init__(self, site: Any, asked: set[str]) -> None:
        self.site, self.asked = site, asked
        self.position, self.time = site.position, site.time

    def on_face(self, axis: int, side: int) -> "WatchedSite":
        return WatchedSite(self.site.on_face(axis, side), self.asked)

    def coefficient(self, name: str) -> Any:
        self.asked.add(name)
        return self.site.coefficient(name)


def own_source(system: System, w: State) -> State:
    """What a user's `source` adds to the built-in class's.

    Gravity and rain act once, whether or not that method takes them in. If it reads them they are part of its result.
    """
    asked: set[str] = set()
    rate = system.varied(site=WatchedSite(system.site, asked)).source(w)
    if not asked:
        return rate
    return rate - built_in(system.equations).source(system.varied(coefficients=tuple(asked)).equations, w)


@ti.func
def integrate_source(system: Static, start: State, slopes: Slopes, dt_over_dx: Static, dt: Real) -> Pair:
    """From a cell's state after half a step without sources: that with them, its slopes, and the step's loss.

    The last result is the stiffness: dt over the longest step that the source allows.
    """
    half = system.sources.apply_source(start, 0.5 * dt)
    correction, stiffness = ti.Vector([0.0] * start.n), 0.0
    if ti.static(system.replaces("source")):
        intact = system.admissible(half) & (0.0 * half.sum() == 0)
        half = ti.select(intact, half, start)
        first, second = dt * own_source(system, start), dt * own_source(system, half)
        drift, error = departures(system, start, first, second)
        z = ti.select(intact, ti.select(error > 0, 2 * error / drift, 0.0), RUINED)
        stiffness = ti.min(z / RESOLVED, ti.select(intact, error, drift) / NEGLIGIBLE)
        # Past z = 1 the midpoint overshoots. The step then takes S0 / (1 + z), as backward Euler does for a decay.
        correction = ti.select(z > 1, (z - 1) / (z + 1), 0.0) * (second - first)
        for axis in ti.static(range(slopes.n)):
            slopes[axis, :] = ti.select(system.predictor.admissible_faces(half, slopes[axis, :]), slopes[axis, :], 0.0)
    loss = system.sources.source_increment(half, slopes, dt_over_dx, dt)
    if ti.static(system.replaces("source")):
        loss += correction
    return half, slopes, loss, stiffness


@ti.func
def departures(system: Static, w: State, first: State, second: State) -> Pair:
    """How far dt S0 moves the primitive fields, and how much further dt S1 does, relative to their magnitudes.

    A field that only another one drives starts from S0 = 0 however short the step, so S0 bounds what counts.
    """
    q = system.conserved(w)
    origin = system.primitive(q)
    drift = 2 * (system.primitive(q + 0.5 * first) - origin)
    error = 2 * (system.primitive(q + 0.5 * second) - origin) - drift
    counted = ti.min(abs(error), ti.select((error < 0) ^ (drift < 0), REVERSAL, 1.0) * abs(drift))
    size = system.magnitude(w) + 0.5 * abs(drift)
    return ti.select(size > 0, abs(drift) / size, 0.0).max(), ti.select(size > 0, counted / size, 0.0).max()
