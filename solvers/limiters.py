"""Slope limiters. Each takes the differences to a cell's two neighbours, and returns the rise from centre to face.

They use comparisons and selects alone, since `min`, `max` and `abs` of float64 are slow on CUDA.
"""

import taichi as ti

from solvers.types import Bool, Real, Static


@ti.func
def smaller(a: Real, b: Real, falling: Bool) -> Real:
    """The one nearer zero, of two numbers of one sign."""
    return ti.select((a < b) ^ falling, a, b)


@ti.func
def monotone(slope: Real, left: Real, right: Real) -> Real:
    """No slope at an extremum."""
    return ti.select((left < 0) ^ (right < 0), 0.0, slope)


@ti.func
def minmod(left: Real, right: Real) -> Real:
    """The most diffusive choice (Roe 1986)."""
    return monotone(0.5 * smaller(left, right, left < 0), left, right)


@ti.func
def van_leer(left: Real, right: Real) -> Real:
    """The harmonic mean (van Leer 1974)."""
    product = left * right
    return ti.select(product > 0, product / (left + right), 0.0)


@ti.func
def monotonised_central(left: Real, right: Real) -> Real:
    """The centred slope, but no face beyond its neighbour's value (van Leer 1977)."""
    falling = left < 0
    return monotone(smaller(smaller(left, right, falling), 0.25 * (left + right), falling), left, right)


@ti.func
def clamped_central(left: Real, right: Real) -> Real:
    """The same slope to the bit, in selects that a CPU turns into its own minimum and maximum instructions."""
    low, high, slope = ti.select(left < right, left, right), ti.select(right < left, left, right), 0.25 * (left + right)
    ceiling, floor = ti.select(low > 0, low, 0.0), ti.select(high < 0, high, 0.0)
    slope = ti.select(slope < ceiling, slope, ceiling)
    return ti.select(slope > floor, slope, floor)


@ti.func
def superbee(left: Real, right: Real) -> Real:
    """The steepest choice (Roe 1986). It squares off smooth waves."""
    falling = left < 0
    larger = smaller(left, right, left >= 0)
    return monotone(smaller(smaller(left, right, falling), 0.5 * larger, falling), left, right)


LIMITERS: dict[str, Static] = {"mc": monotonised_central, "minmod": minmod, "van_leer": van_leer, "superbee": superbee}
WITH_MIN_MAX: dict[Static, Static] = {monotonised_central: clamped_central}  # forms for devices that have those
