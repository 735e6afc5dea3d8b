"""Arithmetic that depends on the device and the precision for which a kernel is being compiled."""

from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import taichi as ti

from solvers.types import Real, State, Static

PORTABLE = SimpleNamespace(
    epsilon=2.0**-52, reciprocal=lambda value: 1 / value, inverse_root=ti.rsqrt, rough_inverse_root=ti.rsqrt
)
TARGET: ContextVar[Any] = ContextVar("target", default=PORTABLE)  # set while a kernel is traced


def epsilon() -> float:
    """The relative size of a rounding error."""
    return float(TARGET.get().epsilon)


def tiny() -> float:
    """A speed, or its square, that counts as zero: a power of two near the least number that can be inverted.

    A shore can grow from the thinnest film, so a larger one would make the answer depend on the units.
    """
    return 2.0**-900 if epsilon() < 1e-10 else 2.0**-100


@ti.func
def copied(value: Real) -> Real:
    """A variable of its own. A list holds the very variables that are put in it."""
    return value


def reciprocal(value: Real) -> Real:
    """1 / value, in the device's quickest form, for a value that is neither zero nor denormal."""
    return TARGET.get().reciprocal(value)


@ti.func
def rough_reciprocal(value: Real) -> Real:
    """A power of two between 1 / value and twice that, from the exponent's bits. For zero it is the largest."""
    if ti.static(epsilon() < 1e-10):
        bits = ti.bit_cast(value, ti.i64) & (ti.i64(0x7FF) << 52)
        return ti.bit_cast((ti.i64(0x7FE) << 52) - bits, ti.f64)
    else:
        return ti.bit_cast((0xFE << 23) - (ti.bit_cast(value, ti.i32) & (0xFF << 23)), ti.f32)


def inverse_root(value: Real) -> Real:
    """Likewise 1 / sqrt(value)."""
    return TARGET.get().inverse_root(value)


def rough_inverse_root(value: Real) -> Real:
    """The same to six digits or more."""
    return TARGET.get().rough_inverse_root(value)


@ti.func
def inverse_cube_root(value: Real) -> Real:
    """Of a positive number, to a few ulps. A general power takes ten times as long, and a CPU cannot vectorise it.

    A third of the bits is a third of the logarithm, which gives a root r within 4%. With e = 1 - value r^3, each
    factor of 1 + e/3 + 2 e^2/9 then cubes the error.
    """
    root = value
    if ti.static(epsilon() < 1e-10):
        high = ti.cast(ti.bit_cast(ti.f64(value), ti.u64) >> ti.u64(32), ti.u32)
        root = ti.bit_cast(ti.cast(ti.u32(0x553EF0FF) - high // ti.u32(3), ti.u64) << ti.u64(32), ti.f64)
    else:  # a boundary's values are in float64 even then
        root = ti.bit_cast(ti.u32(0x54A21D2A) - ti.bit_cast(ti.f32(value), ti.u32) // ti.u32(3), ti.f32)
    for _ in ti.static(range(3 if epsilon() < 1e-10 else 2)):
        error = 1 - value * root * root * root
        root += root * error * (1 / 3 + 2 / 9 * error)
    return root


@ti.func
def element(vector: State, place: Static) -> Real:
    """For Python functions, which cannot index a device's vector themselves."""
    return vector[place]
