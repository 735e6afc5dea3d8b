"""Latitude on the device. The sine and cosine are Taylor series, which vectorise, and hold up to a right angle."""

import math

import taichi as ti

from amr.device import evaluated
from solvers.types import Real

TERMS = 11  # the next is below 2e-17
HIGHEST = math.radians(89.5)  # a halo that would pass a pole stops here


def even_series(angle: Real, first: int) -> Real:
    """The sum over n of (-angle^2)^n / (first + 2 n)!."""
    square, total = evaluated(-angle * angle), 1 / math.factorial(first + 2 * (TERMS - 1))
    for n in reversed(range(TERMS - 1)):
        total = evaluated(total * square + 1 / math.factorial(first + 2 * n))
    return total


def cosine(angle: Real) -> Real:
    return even_series(angle, 0)


def sinc(angle: Real) -> Real:
    return even_series(angle, 1)


def sine(angle: Real) -> Real:
    angle = evaluated(angle)
    return angle * sinc(angle)


@ti.func
def centroid_shift(latitude: Real, width: Real) -> Real:
    """How far north of its middle the centre of a band's area lies: -tan(latitude) (1 - a cot a), a = width / 2."""
    square = 0.25 * width * width
    sag = square * (1 / 3 + square * (1 / 45 + square * (2 / 945 + square * (1 / 4725 + square * (2 / 93555)))))
    return -sine(latitude) / cosine(latitude) * sag
