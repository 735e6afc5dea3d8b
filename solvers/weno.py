"""WENO-Z (Borges, Carmona, Costa and Don 2008): three parabolas through five cells, weighted by their smoothness."""

import taichi as ti

from solvers.arithmetic import epsilon, reciprocal, rough_reciprocal
from solvers.types import Pair, Real, Static


@ti.func
def weights(a: Real, b: Real, c: Real, d: Real) -> Pair:
    """For the lower, the middle and the upper parabola, from the four steps between the cells.

    Each is 1 + (tau / beta)^2, up to a factor that they share, which takes no division. The betas are scaled to add up
    to about 1, so that no product of them overflows, and no unit matters. Their floor lies well above rounding, which
    would else decide whether tau counts where the outer betas tie.
    """
    lower = 13 / 3 * (b - a) * (b - a) + (3 * b - a) * (3 * b - a)
    middle = 13 / 3 * (c - b) * (c - b) + (b + c) * (b + c)
    upper = 13 / 3 * (d - c) * (d - c) + (3 * c - d) * (3 * c - d)
    scale, least = rough_reciprocal((lower + upper) + middle), ti.static(1e-8 if is_double() else 2e-6)
    lower, middle, upper = lower * scale + least, middle * scale + least, upper * scale + least
    tau = (lower - upper) * (lower - upper)
    lower, middle, upper = lower * lower, middle * middle, upper * upper
    every = (lower * upper) * middle
    return every + tau * (middle * upper), every + tau * (lower * upper), every + tau * (lower * middle)


def is_double() -> bool:
    return epsilon() < 1e-10


@ti.func
def parabola(line: Static, field: Static) -> Pair:
    """The slope and the bulge of the middle cell, whose faces then hold w + bulge -+ slope.

    They are the middle parabola's, less the outer ones' shares of the third differences.
    """
    a, b, c, d = [line[n + 1][field] - line[n][field] for n in ti.static(range(4))]
    lower, middle, upper = weights(a, b, c, d)
    below, above = lower * ((c - b) - (b - a)), upper * ((d - c) - (c - b))
    rise, fall, shared = below + 1.5 * above, above + 1.5 * below, middle + 1 / 6 * (lower + upper)
    rising, falling, scale = shared + 1 / 3 * upper, shared + 1 / 3 * lower, 1 / 36
    if ti.static(is_double()):  # which has the range for one division to serve both
        rise, fall, scale = rise * falling, fall * rising, scale * reciprocal(rising * falling)
    else:
        rise, fall = rise * reciprocal(rising), fall * reciprocal(falling)
    return 0.25 * (b + c) - scale * (rise + fall), 1 / 12 * (c - b) - scale * (rise - fall)


@ti.func
def child_offset(line: Static, field: Static) -> Real:
    """How far the mean of the middle cell's upper half lies above its own."""
    a, b, c, d = [line[n + 1][field] - line[n][field] for n in ti.static(range(4))]
    lower, middle, upper = weights(a, b, c, d)
    total = 3 * (lower * (3 * b - a) + upper * (3 * c - d)) + 10 * middle * (b + c)
    return 0.125 * total * reciprocal(3 * (lower + upper) + 10 * middle)
