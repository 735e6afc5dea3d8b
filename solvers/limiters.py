"""Slope limiters. Each takes the differences to a cell's two neighbours, and returns the rise from centre to face.

They use comparisons and selects alone, since `min` and `max` of float64 are slow on CUDA.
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
def superbee(left: Real, right: Real) -> Real:
    """The steepest choice (Roe 1986). It squares off smooth waves."""
    falling = left < 0
    larger = smaller(left, right, left >= 0)
    return monotone(smaller(smaller(left, right, falling), 0.5 * larger, falling), left, right)


@ti.func
def central_by_clamps(left: Real, right: Real) -> Real:
    """In selects that a CPU turns into its own minimum and maximum instructions."""
    low, high, slope = ti.select(left < right, left, right), ti.select(right < left, left, right), 0.25 * (left + right)
    ceiling, floor = ti.select(low > 0, low, 0.0), ti.select(high < 0, high, 0.0)
    slope = ti.select(slope < ceiling, slope, ceiling)
    return ti.select(slope > floor, slope, floor)


@ti.func
def signed_half(value: Real) -> Real:
    """0.5, with the sign of a float32."""
    return ti.bit_cast(ti.bit_cast(ti.cast(value, ti.f32), ti.i32) & -(2**31) | 0x3F000000, ti.f32)


@ti.func
def central_by_sizes(left: Real, right: Real) -> Real:
    return (signed_half(left) + signed_half(right)) * ti.min(abs(left), abs(right), abs(0.25 * (left + right)))


@ti.func
def central_by_sign_bits(left: Real, right: Real) -> Real:
    signs = ti.bit_cast(ti.cast(left, ti.f64), ti.i64) ^ ti.bit_cast(ti.cast(right, ti.f64), ti.i64)
    opposed = ti.cast(signs >> 32, ti.i32) < 0
    slope, central = ti.select(abs(left) < abs(right), left, right), ti.select(opposed, 0.0, 0.25) * (left + right)
    return ti.select(abs(slope) < abs(central), slope, central)


LIMITERS: dict[str, Static] = {"mc": monotonised_central, "minmod": minmod, "van_leer": van_leer, "superbee": superbee}
# Forms that give the same slope in fewer of one unit's instructions.
QUICKER: dict[tuple[Static, str], Static] = {
    (monotonised_central, "cpu"): central_by_clamps,
    (monotonised_central, "cuda float32"): central_by_sizes,
    (monotonised_central, "cuda float64"): central_by_sign_bits,
}
