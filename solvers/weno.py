"""WENO-Z (Borges, Carmona, Costa and Don 2008): three parabolas through five cells, weighted by their smoothness."""

import taichi as ti

from solvers.arithmetic import epsilon, reciprocal, tiny
from solvers.types import Pair, Real, Static


@ti.func
def weights(a: Real, b: Real, c: Real, d: Real) -> Pair:
    """For the lower, the middle and the upper parabola, from the four steps between the cells.

    Each is 1 + (tau / beta)^2, up to a factor that they share. That takes no division but the one that makes the
    betas add up to 1, so that no product of them overflows, and no unit matters.
    """
    lower = 13 / 3 * (b - a) * (b - a) + (3 * b - a) * (3 * b - a)
    middle = 13 / 3 * (c - b) * (c - b) + (b + c) * (b + c)
    upper = 13 / 3 * (d - c) * (d - c) + (3 * c - d) * (3 * c - d)
    scale, least = reciprocal((lower + upper) + (middle + tiny())), ti.static(1e-20 if epsilon() < 1e-10 else 1e-6)
    lower, middle, upper = lower * scale + least, middle * scale + least, upper * scale + least
    tau = (lower - upper) * (lower - upper)
    lower, middle, upper = lower * lower, middle * middle, upper * upper
    return (lower + tau) * (middle * upper), (middle + tau) * (lower * upper), (upper + tau) * (lower * middle)


@ti.func
def parabola(line: Static, field: Static) -> Pair:
    """The slope and the bulge of the middle cell, whose faces then hold w + bulge -+ slope."""
    a, b, c, d = [line[n + 1][field] - line[n][field] for n in ti.static(range(4))]
    lower, middle, upper = weights(a, b, c, d)
    middle *= 6
    rise = lower * (5 * b - 2 * a) + middle * (b + 2 * c) + 3 * upper * (4 * c - d)
    fall = upper * (5 * c - 2 * d) + middle * (c + 2 * b) + 3 * lower * (4 * b - a)
    rise *= reciprocal(lower + middle + 3 * upper)
    fall *= reciprocal(upper + middle + 3 * lower)
    return 1 / 12 * (rise + fall), 1 / 12 * (rise - fall)


@ti.func
def child_offset(line: Static, field: Static) -> Real:
    """How far the mean of the middle cell's upper half lies above its own."""
    a, b, c, d = [line[n + 1][field] - line[n][field] for n in ti.static(range(4))]
    lower, middle, upper = weights(a, b, c, d)
    total = 3 * (lower * (3 * b - a) + upper * (3 * c - d)) + 10 * middle * (b + c)
    return 0.125 * total * reciprocal(3 * (lower + upper) + 10 * middle)
