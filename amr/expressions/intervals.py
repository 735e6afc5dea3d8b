"""Interval arithmetic on arrays of boxes: bounds that hold every value an operation can take.

An interval is either finite or (-inf, inf), which stands for anything, NaN included. The bounds enclose the
floating-point results, not the real ones. Correctly rounded operations are monotone, so their values at the ends
need no margin; the others get a few units in the last place.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.expressions.noise import SCRAMBLE
from amr.expressions.operations import Array, apply

Mask: TypeAlias = NDArray[np.bool_]

MARGIN_ULPS = 8


class Interval(NamedTuple):
    low: Array
    high: Array

    @property
    def is_point(self) -> Mask:
        return self.low == self.high

    @property
    def excludes_zero(self) -> Mask:
        return (self.low > 0) | (self.high < 0)

    @property
    def is_zero(self) -> Mask:
        return (self.low == 0) & (self.high == 0)

    @property
    def nearest_zero(self) -> Array:
        return np.clip(0.0, self.low, self.high)


def between(low: ArrayLike, high: ArrayLike, valid: ArrayLike = True) -> Interval:
    """The interval from `low` to `high` where that is valid and finite, and anything elsewhere."""
    valid = np.logical_and(valid, np.isfinite(low) & np.isfinite(high))
    return Interval(np.where(valid, low, -np.inf).astype(float), np.where(valid, high, np.inf).astype(float))


def select(condition: Mask, a: Interval, b: Interval) -> Interval:
    return Interval(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def hull(values: list[Array], valid: ArrayLike = True) -> Interval:
    return between(reduce(np.minimum, values), reduce(np.maximum, values), valid)


def monotone(operation: str, a: Interval, b: Interval | None = None, valid: ArrayLike = True) -> Interval:
    """Bounds of an operation whose extremes lie at the corners of the box."""
    values = [apply(operation, u) for u in a] if b is None else [apply(operation, u, v) for u in a for v in b]
    return hull(values, valid)


def absolute(a: Interval) -> Interval:
    return hull([abs(a.low), abs(a.high), abs(a.nearest_zero)])


def power(base: Interval, exponent: Interval) -> Interval:
    whole = exponent.is_point & (exponent.low == np.floor(exponent.low))
    return hull([apply("pow", u, v) for u in (*base, base.nearest_zero) for v in exponent], whole | (base.low >= 0))


def remainder(a: Interval, b: Interval) -> Interval:
    start, end = apply("mod", a.low, b.low), apply("mod", a.high, b.low)
    one_period = (a.low // b.low == a.high // b.low) & (a.high - a.low < abs(b.low)) & (start <= end)
    anywhere = between(np.minimum(b.low, 0), np.maximum(b.high, 0), b.excludes_zero)
    return select(b.is_point & one_period, between(start, end), anywhere)


def angle(y: Interval, x: Interval) -> Interval:
    off_the_cut = y.excludes_zero | (x.low > 0)
    return select(off_the_cut, monotone("atan2", y, x), between(-np.pi, np.pi))


def passes(a: Interval, phase: float, period: float) -> Mask:
    """Whether `a` may hold phase + k * period for a whole k, other than as its only point."""
    slack = 1e-14 * (1 + abs(a.low) + abs(a.high))
    return ~a.is_point & (np.ceil((a.low - phase) / period - slack) <= (a.high - phase) / period + slack)


def wave(operation: str, crest: float, a: Interval) -> Interval:
    low, high = monotone(operation, a)
    trough = crest + np.pi
    return Interval(np.where(passes(a, trough, 2 * np.pi), -1, low), np.where(passes(a, crest, 2 * np.pi), 1, high))


def truth(surely: Mask, surely_not: Mask) -> Interval:
    return between(np.where(surely, 1.0, 0.0), np.where(surely_not, 0.0, 1.0))


def negation(a: Interval) -> Interval:
    return truth(a.is_zero, a.excludes_zero)


def equality(a: Interval, b: Interval) -> Interval:
    return truth(a.is_point & b.is_point & (a.low == b.low), (a.high < b.low) | (b.high < a.low))


def choice(condition: Interval, a: Interval, b: Interval) -> Interval:
    return select(condition.excludes_zero, a, select(condition.is_zero, b, hull([*a, *b])))


def scrambled(a: Interval, b: Interval) -> Interval:
    value = apply(SCRAMBLE, a.low, b.low)
    return select(a.is_point & b.is_point, between(value, value), between(-1.0, 1.0))


# These are defined for any operand, NaN too.
DECISIONS: dict[str, Callable[..., Interval]] = {
    "lt": lambda a, b: truth(a.high < b.low, a.low >= b.high),
    "le": lambda a, b: truth(a.high <= b.low, a.low > b.high),
    "gt": lambda a, b: truth(a.low > b.high, a.high <= b.low),
    "ge": lambda a, b: truth(a.low >= b.high, a.high < b.low),
    "eq": equality,
    "ne": lambda a, b: negation(equality(a, b)),
    "and": lambda a, b: truth(a.excludes_zero & b.excludes_zero, a.is_zero | b.is_zero),
    "or": lambda a, b: truth(a.excludes_zero | b.excludes_zero, a.is_zero & b.is_zero),
    "not": negation,
    "where": choice,
    SCRAMBLE: scrambled,
}

CORRECTLY_ROUNDED: dict[str, Callable[..., Interval]] = {
    **{name: partial(monotone, name) for name in ("add", "sub", "mul", "min", "max", "neg", "floor", "sqrt")},
    "div": lambda a, b: monotone("div", a, b, b.excludes_zero),
    "mod": remainder,
    "abs": absolute,
}

APPROXIMATE: dict[str, Callable[..., Interval]] = {
    **{
        name: partial(monotone, name)
        for name in ("exp", "log", "asin", "acos", "atan", "sinh", "tanh", "asinh", "acosh", "atanh")
    },
    "pow": power,
    "hypot": lambda a, b: monotone("hypot", absolute(a), absolute(b)),
    "atan2": angle,
    "sin": partial(wave, "sin", np.pi / 2),
    "cos": partial(wave, "cos", 0.0),
    "tan": lambda a: monotone("tan", a, valid=~passes(a, np.pi / 2, np.pi)),
    "cosh": lambda a: monotone("cosh", absolute(a)),
}


def bound(operation: str, *operands: Interval) -> Interval:
    """Bounds of one operation of a program."""
    if operation in DECISIONS:
        return DECISIONS[operation](*operands)
    finite = reduce(np.logical_and, [np.isfinite(operand.low) for operand in operands])
    if operation in CORRECTLY_ROUNDED:
        low, high = CORRECTLY_ROUNDED[operation](*operands)
        return between(low, high, finite)
    low, high = APPROXIMATE[operation](*operands)
    points = reduce(np.logical_and, [operand.is_point for operand in operands])
    margin = np.where(points, 0.0, MARGIN_ULPS * np.finfo(float).eps)
    return between(low - margin * abs(low), high + margin * abs(high), finite)
