"""Stiff sources in one cell, by substeps with error control.

A substep is RODAS3 (Sandu et al. 1997): an L-stable Rosenbrock method of third order,
with one of second order within it. With J the Jacobian of the rates f, each of its four stages solves

    (2 / h - J) k[i] = f(q + sum of a[i][j] k[j]) + sum of c[i][j] k[j] / h + g[i] h df/dt

and k[4] is the error. Only the fields that have rates take part.
"""

from collections.abc import Callable
from typing import Any

import taichi as ti

from solvers.arithmetic import epsilon, inverse_cube_root, tiny
from solvers.system import Part
from solvers.types import Bool, Pair, Real, State, Static

SAFETY, SHRINK, GROW = 0.9, 0.1, 6.0  # of the next substep against this one
OPENING = 1e-6  # a substep of this share of the span may take a field away from zero with any relative error
SWITCH = 1e-9  # and one of this share may pass the time at which a rate is switched on


def nudge() -> float:
    """For differences. Rates that add up to zero then keep their sum to 1e-11 of its change, in float64."""
    return 2.0**-17 if epsilon() < 1e-10 else 2.0**-11


class Rosenbrock(Part):
    """Times count from the start of the span, in float64."""

    def __init__(self, system: Any, rates: Callable[[State, Real], State], timed: bool, tolerance: Real) -> None:
        """`rates(q, time)` gives those of the system's `stiff_fields`. It need heed the time only if `timed`."""
        super().__init__(system)
        self.given, self.timed, self.tolerance = rates, timed, tolerance
        self.places = system.sources.stiff_fields
        self.count = len(self.places)

    @ti.func
    def taken(self, q: State) -> State:
        return ti.Vector([q[field] for field in ti.static(self.places)])

    @ti.func
    def moved(self, q: State, change: State) -> State:
        for n, field in ti.static(enumerate(self.places)):
            q[field] += change[n]
        return q

    @ti.func
    def clipped(self, q: State) -> State:
        for field in ti.static(self.places):
            q[field] = ti.select(self.system.sources.keeps_sign(field) & (q[field] < 0), 0.0, q[field])
        return q

    @ti.func
    def rates(self, q: State, time: Real) -> State:
        """Nothing is taken from a field that has run out."""
        rates = self.given(self.clipped(q), time)
        for n, field in ti.static(enumerate(self.places)):
            spent = self.system.sources.keeps_sign(field) & (q[field] <= 0)
            rates[n] = ti.select(spent & (rates[n] < 0), 0.0, rates[n])
        return rates

    @ti.func
    def sizes(self, q: State, least: State) -> State:
        return self.taken(self.system.sources.stiff_sizes(q) + least) + tiny()

    @ti.func
    def is_sound(self, q: State, new: State, least: State) -> Bool:
        """Clipping may add only what is far below the tolerance, beyond what rounding had taken from `q`."""
        sound = self.system.admissible(self.system.primitive(self.clipped(new))) & (0.0 * new.sum() == 0)
        return sound & (self.clipped(new) - new <= 2 * (self.clipped(q) - q) + self.tolerance * least + tiny()).all()

    @ti.func
    def at_once(self, q: State, span: Real) -> Pair:
        """Heun's step over the whole span, and whether it will do. It does where the rates hardly change."""
        h, least = ti.cast(span, float), self.system.sources.least_sizes(q)
        first, second = ti.Vector([0.0] * self.count), ti.Vector([0.0] * self.count)
        for again in range(2):
            first = second
            second = h * self.rates(self.moved(q, first), again * span)
        new, error, sizes = self.moved(q, 0.5 * (first + second)), 0.5 * abs(second - first), self.sizes(q, least)
        stable = (error <= 0.25 * abs(first)) | (error <= epsilon() * sizes)
        return self.clipped(new), (stable & (error <= self.tolerance * sizes)).all() & self.is_sound(q, new, least)

    @ti.func
    def linearised(self, q: State, time: Real, h: Real, sizes: State) -> Pair:
        """The rates, and the matrix 2 / h - J with h df/dt as one more column, stored column by column."""
        count = ti.static(self.count)
        rates, matrix = ti.Vector([0.0] * count), ti.Vector([0.0] * (count * (count + 1)))
        real_h = ti.cast(h, float)
        for column in range(-1, count + ti.static(int(self.timed))):
            this = ti.Vector(list(range(count))) == column
            # Away from zero, and by no less than that share of the way that the field is about to go.
            shift = ti.select(this, nudge() * ti.max(sizes, ti.min(real_h * abs(rates), 1e3 * sizes)), 0.0)
            shift = (self.taken(q) + shift) - self.taken(q)
            found = self.rates(self.moved(q, shift), time + ti.select(column == count, nudge() * h, 0.0))
            if column < 0:
                rates = found
            slope = (found - rates) / ti.select(column == count, nudge(), ti.select(column < 0, 1.0, -shift.sum()))
            slope += ti.select(this, 2 / real_h, 0.0)
            for other in range(count + 1):
                if other == column:
                    for row in range(count):
                        matrix[other * count + row] = slope[row]
        return rates, matrix

    @ti.func
    def factorised(self, matrix: State) -> State:
        """LU, with each pivot's reciprocal in its place. There is no pivoting: a poor one only costs a retry."""
        count = ti.static(self.count)
        for k in range(count):
            pivot = 1 / matrix[k * count + k]
            matrix[k * count + k] = pivot
            for row in range(count):
                if row > k:
                    factor = matrix[k * count + row] * pivot
                    matrix[k * count + row] = factor
                    for column in range(count):
                        if column > k:
                            at = column * count + row
                            matrix[at] = matrix[at] - factor * matrix[column * count + k]
        return matrix

    @ti.func
    def solved(self, matrix: Static, side: State) -> State:
        count = ti.static(self.count)
        for row in range(count):
            for column in range(count):
                if column < row:
                    side[row] = side[row] - matrix[column * count + row] * side[column]
        for n in range(count):
            row = count - 1 - n
            for column in range(count):
                if column > row:
                    side[row] = side[row] - matrix[column * count + row] * side[column]
            side[row] = side[row] * matrix[row * count + row]
        return side

    @ti.func
    def substep(self, q: State, time: Real, h: Real, span: Real, least: State) -> Pair:
        """Try one, of `h` or else of all that is left. Returns the state, its time, and the next length to try."""
        count = ti.static(self.count)
        last = (h <= 0) | (h >= span - time)
        h, sizes = ti.select(last, span - time, h), self.sizes(q, least)
        rates, matrix = self.linearised(q, time, h, sizes)
        matrix, per_h, drift = self.factorised(matrix), ti.cast(1 / h, float), matrix[count * count :]
        first = self.solved(matrix, rates + 0.5 * drift)
        second = self.solved(matrix, rates + 4 * per_h * first + 1.5 * drift)
        change, k = 2 * first, ti.Vector([0.0] * count)
        for _ in range(2):
            k = self.solved(matrix, self.rates(self.moved(q, change), time + h) + per_h * (first - second - 8 / 3 * k))
            change += k
        new = self.moved(q, change)

        opening = (sizes <= 2 * tiny()) & (h <= OPENING * span)
        if ti.static(self.timed):
            opening |= (rates == 0) & (h <= SWITCH * span)
        error = ti.select(opening, 0.0, abs(k) / ti.max(sizes, self.sizes(new, least))).max() / self.tolerance
        leaps = False  # over a growing mode, which an implicit step would damp
        for n in ti.static(range(count)):
            leaps ^= (matrix[n * count + n] < 0) & (first[n] != 0)
        error = ti.select(self.is_sound(q, new, least) & (error == error) & (not leaps), error, ti.max(error, 30.0))
        error = ti.select(error == error, ti.math.clamp(error, 1e-6, 1e6), 1e6)
        if error <= 1:
            q, time = self.clipped(new), ti.select(last, span, ti.min(time + h, span))
        factor = ti.math.clamp(SAFETY * inverse_cube_root(error), SHRINK, GROW)
        return q, time, ti.max(h * factor, tiny() * span)
