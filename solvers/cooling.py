"""Cooling by a table, integrated exactly (Townsend 2009).

Between two rows the table is a power law. With s = log(p / rho), r = -ds/dt now, and b = 1 less the law's exponent,

    s(t) = s + log(1 - b r t) / b

A substep goes to the end of the span or down to the next row, whichever comes first. The first row is the floor.
"""

from typing import Any

import taichi as ti

from solvers.gravity import GasPart
from solvers.types import Int, Pair, Real, State


@ti.func
def log_ratio(x: Real) -> Real:
    """log(1 + x) / x. Dividing by the rounded x keeps its digits near 0."""
    rounded = 1 + x
    return ti.select(rounded == 1, 1.0, ti.log(rounded) / (rounded - 1))


@ti.func
def exp_ratio(x: Real) -> Real:
    """Likewise (exp(x) - 1) / x."""
    grown = ti.exp(x)
    return ti.select(grown == 1, 1.0, (grown - 1) / ti.select(abs(x) < 1, ti.log(grown), x))


class Townsend(GasPart):
    """It works in float64, and is called as `Rosenbrock` is."""

    def __init__(self, gas: Any, table: Any) -> None:
        """The table has a count of rows, a spare number, each row's s, and each one's log of the loss over rho^2."""
        super().__init__(gas)
        self.table = table

    @ti.func
    def row_below(self, s: Real) -> Int:
        """Or -1. The last row lies far beyond any gas."""
        low, high = -1, ti.i32(self.table[0]) - 1
        while high - low > 1:
            middle = (low + high) >> 1
            below = self.table[2 + middle] < s
            low, high = ti.select(below, middle, low), ti.select(below, high, middle)
        return low

    @ti.func
    def at_once(self, q: State, span: Real) -> Pair:
        new, time, _ = self.substep(q, ti.f64(0.0), ti.f64(0.0), span, q)
        return new, time >= span

    @ti.func
    def substep(self, q: State, time: Real, above: Real, span: Real, least: State) -> Pair:
        """`above` is the row that the last substep came down to, or 0 at first."""
        w, table = self.gas.primitive(q), self.table
        density, pressure = ti.f64(w[0]), ti.f64(w[self.pressure])
        s, row = ti.log(pressure / density), ti.i32(above) - 1
        if row < 0:
            row = self.row_below(s)
        if row >= 0:
            edge, losses = table[2 + row], 2 + ti.i32(table[0]) + row
            exponent = (table[losses + 1] - table[losses]) / (table[3 + row] - edge)
            heat = pressure * self.gas.heat_capacity
            rate, b = density / heat * density * ti.exp(table[losses] + exponent * (s - edge)), 1 - exponent
            drop, left = ti.min(edge - s, 0.0), rate * (span - time)
            needed = -drop * exp_ratio(b * drop)
            if needed > left:
                drop, row = ti.max(-left * log_ratio(-b * left), drop), 0
            q[self.energy] = ti.cast(ti.f64(q[self.energy]) + heat * drop * exp_ratio(drop), float)
            time += needed / rate
        return q, ti.select(row > 0, ti.min(time, span), span), ti.f64(row)
