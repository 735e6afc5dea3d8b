"""Slope limiters. Each takes the differences to the left and right of a cell and returns its slope.

They use selects, since `min` and `max` of float64 are slow on CUDA.
"""

import taichi as ti

from solvers.types import Real, Static


@ti.func
def smaller(a: Real, b: Real) -> Real:
    return ti.select(abs(a) < abs(b), a, b)


@ti.func
def minmod(left: Real, right: Real) -> Real:
    """The most diffusive choice (Roe 1986)."""
    return ti.select(left * right > 0, smaller(left, right), 0.0)


@ti.func
def van_leer(left: Real, right: Real) -> Real:
    """The harmonic mean (van Leer 1974)."""
    product = left * right
    return ti.select(product > 0, 2 * product / (left + right), 0.0)


@ti.func
def monotonised_central(left: Real, right: Real) -> Real:
    """The centred slope, at most twice either difference (van Leer 1977)."""
    bound, centred = 2 * ti.select(abs(left) < abs(right), left, right), 0.5 * (left + right)
    return ti.select(left * right > 0, ti.select(abs(bound) < abs(centred), bound, centred), 0.0)


@ti.func
def superbee(left: Real, right: Real) -> Real:
    """The steepest choice (Roe 1986). It squares off smooth waves."""
    larger = ti.select(abs(left) < abs(right), right, left)
    return ti.select(left * right > 0, smaller(2 * smaller(left, right), larger), 0.0)


LIMITERS: dict[str, Static] = {"mc": monotonised_central, "minmod": minmod, "van_leer": van_leer, "superbee": superbee}
