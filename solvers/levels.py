"""How states pass between levels. These states carry their records, if the equations have any."""

from typing import Any

import taichi as ti

from solvers.limiters import monotonised_central
from solvers.subclassing import replaces
from solvers.system import Part
from solvers.types import Bool, Index, Int, Pair, Real, Slopes, State, Static
from solvers.weno import child_offset

SHRINKS = 3  # how often a prolongation's slopes are halved before they are dropped
JUMP = 0.1  # an error above this share of a field's variation nearby marks a jump. A jump has an eighth or more


def listed(*items: Any) -> list[Any]:
    """Taichi unpacks `*items` in a call, but not in a list."""
    return list(items)


@ti.func
def corner_offset(slopes: Slopes, child: Int) -> State:
    """How far a child lies from its parent's value, where the slopes are the offsets of the upper children."""
    offset = ti.select(child & 1, slopes[0, :], -slopes[0, :])
    for axis in ti.static(range(1, slopes.n)):
        offset += ti.select(child >> axis & 1, slopes[axis, :], -slopes[axis, :])
    return offset


@ti.func
def mean_of(children: Static) -> State:
    """Opposite corners meet first, so that mirrored and transposed children give the same bits."""
    count = ti.static(len(children))
    total = children[0] + children[count - 1]
    for child in ti.static(range(1, count // 2)):
        total += children[child] + children[count - 1 - child]
    return total * (1 / count)


@ti.func
def variation_in(field: Static, centre: State, around: Static) -> Real:
    variation = 0.0
    for cell in ti.static(around):
        variation = ti.max(variation, abs(cell[field] - centre[field]))
    return variation


@ti.func
def lone_jump(detail: State, centre: State, around: Static, force: Static, impedance: Real) -> Real:
    """The error in the field `force` that a jump in velocity is about to make, where that field does not show it yet.

    A wave has force = impedance * velocity. A smooth flow, whose error is a small part of its variation, counts as 0.
    """
    jump, shown = 0.0, variation_in(force, centre, around)
    for field in ti.static(range(1, 1 + len(around) // 2)):
        variation = variation_in(field, centre, around)
        if (detail[field] > JUMP * variation) & (impedance * variation > 2 * shown):
            jump = ti.max(jump, impedance * detail[field])
    return jump


class Transfer(Part):
    """`around` lists a coarse cell's neighbours: lower x, upper x, lower y..."""

    @property
    def averages(self) -> bool:
        """Whether a parent holds the mean of its children, so that the roots hold the totals."""
        return not replaces(self, "restrict")

    def mean(self, children: list[State]) -> State:
        """Over their fluid."""
        return self.system.shares.mean(children) if self.system.shares else mean_of(children)

    def weighted(self, values: Any, child: Int = None) -> Any:
        """A value for each child, or that of one, times its share of the fluid over the mean share."""
        return self.system.shares.weighted(values, child) if self.system.shares else values

    def offset(self, slopes: Slopes, child: Int) -> State:
        """`corner_offset`, moved so that its mean over the fluid is zero."""
        return self.system.shares.offset(slopes, child) if self.system.shares else corner_offset(slopes, child)

    def child_of(self, centre: State, slopes: Slopes, child: Int) -> State:
        return (self.system.shares.spread(centre) if self.system.shares else centre) + self.offset(slopes, child)

    @ti.func
    def restrict(self, children: Static) -> State:
        return self.mean(children)

    @ti.func
    def limited_slopes(self, centre: State, around: Static) -> Slopes:
        slopes = ti.Matrix([[0.0] * centre.n] * self.dimensions)
        for axis in ti.static(range(self.dimensions)):
            slopes[axis, :] = 0.5 * monotonised_central(centre - around[2 * axis], around[2 * axis + 1] - centre)
        return slopes

    @ti.func
    def plan_children(self, centre: State, around: Static, terrain: Index, halo: Bool) -> Pair:
        """Whatever `prolong` needs. Here, limited slopes that shrink until every child is admissible."""
        slopes = self.limited_slopes(centre, around)
        for shrink in range(SHRINKS + 1):
            if ti.static(replaces(self, "limited_slopes", "limit_children")):  # the built-in slopes keep all bounds
                slopes = self.limit_children(centre, slopes)
            good = True
            for child in range(1 << self.dimensions):
                good &= self.system.admissible(self.system.primitive(self.child_of(centre, slopes, child)))
            if good:
                break
            slopes *= ti.select(shrink < SHRINKS, 0.5, 0.0)
        return centre, slopes

    @property
    def can_curve(self) -> bool:
        """Whether WENO may put its own slopes in a plan."""
        kind = type(self)
        base: Any = next(base for base in kind.__mro__ if "curved_slopes" in vars(base))
        same = kind.plan_children is base.plan_children and kind.prolong is base.prolong
        return same and not replaces(self, "limited_slopes")

    @ti.func
    def child_offsets(self, line: Static) -> Pair:
        """WENO's slopes in the middle one of five cells, and whether they may be used."""
        return ti.Vector([child_offset(line, field) for field in ti.static(range(line[0].n))]), True

    @ti.func
    def curved_slopes(self, plan: Static, slopes: Slopes, wanted: Bool) -> Slopes:
        """Those, as far as bounds allow, or the plan's own if a child would be inadmissible."""
        centre, slopes = plan[0], self.limit_curved(plan[0], slopes)
        for child in range(1 << self.dimensions):
            wanted &= self.system.admissible(self.system.primitive(self.child_of(centre, slopes, child)))
        return ti.select(wanted, slopes, plan[1])

    @ti.func
    def limit_curved(self, centre: State, slopes: Slopes) -> Slopes:
        return self.limit_children(centre, slopes)

    @ti.func
    def limit_children(self, centre: State, slopes: Slopes) -> Slopes:
        """Shrink slopes that would put a child out of a field's bounds."""
        return slopes

    @ti.func
    def prolong(self, plan: Static, child: Int, terrain: Real) -> State:
        return self.child_of(plan[0], plan[1], child)

    @ti.func
    def detail(self, w: State, predicted: State, centre: State, around: Static) -> State:
        """The error in each field, from a cell's primitive values and those of the coarser cells about it."""
        return abs(w - predicted)

    @ti.func
    def keeps_children(self, q: State) -> Bool:
        """Whether a cell's children hold something that must not be merged away."""
        return False

    @ti.func
    def reflux(self, q: State, correction: State) -> State:
        return q + correction
