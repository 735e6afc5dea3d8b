"""Expressions as small stack programs that the device interprets, so that editing a case compiles nothing."""

from collections.abc import Callable
from typing import Any

import taichi as ti

from amr.device import Segment, Traced
from amr.expressions.noise import INCREMENT, ROUNDS, SCRAMBLE
from amr.mesh.tables import series_value
from solvers.types import Int, Point, Real

STACK = 32


def truth(condition: Any) -> Any:
    return ti.cast(condition, ti.f64)


def poisoned(value: Any, a: Any, b: Any) -> Any:
    """`value`, unless an operand is NaN. The device's min and max would drop that."""
    return ti.select((a != a) | (b != b), a + b, value)


def log1p(a: Any) -> Any:
    """Of 0 or more. The second term puts back what the sum rounds away."""
    rounded = 1 + a
    return ti.log(rounded) + ti.select(a < 1, (a - (rounded - 1)) / rounded, 0)


def asinh(a: Any) -> Any:
    size = abs(a)
    return ti.select(a < 0, -1, 1) * log1p(size + ti.select(size < 1e18, a * a / (1 + ti.sqrt(a * a + 1)), size))


def hypot(a: Any, b: Any) -> Any:
    """Scaled by a power of two where the squares would leave float64's range."""
    size = abs(a) + abs(b)
    large, small = size > power_of_two(400), size < power_of_two(-400)
    scale, back = (ti.select(large, power_of_two(-n), ti.select(small, power_of_two(n), 1)) for n in (600, -600))
    a, b = a * scale, b * scale
    return ti.sqrt(a * a + b * b) * back


def power_of_two(exponent: int) -> Any:
    """In float64, whatever the precision of literals."""
    return ti.bit_cast(ti.cast(1023 + exponent, ti.i64) << 52, ti.f64)


def remainder(a: Any, b: Any) -> Any:
    """The quotient may round up to a whole number, which would give the wrong sign."""
    rest = a - b * ti.floor(a / b)
    return ti.select(ti.select(b < 0, rest > 0, rest < 0), rest + b, rest)


@ti.func
def scramble(a: Real, b: Real) -> Real:
    """As `amr.expressions.noise.scramble`, to the bit."""
    state = ti.u64(0)
    for value in ti.static((a, b)):
        state += ti.select(value == 0, ti.u64(0), ti.bit_cast(value, ti.u64)) + ti.u64(INCREMENT)
        for shift, factor in ti.static(ROUNDS):
            state = (state ^ state >> ti.u64(shift)) * ti.u64(factor)
    return ti.cast(state >> ti.u64(11), ti.f64) * power_of_two(-52) - 1


UNARY: dict[str, Callable[..., Any]] = {
    "neg": lambda a: -a,
    "not": lambda a: truth(a == 0),
    "abs": abs,
    "square": lambda a: a * a,
    "floor": ti.floor,
    "sqrt": ti.sqrt,
    "exp": ti.exp,
    "log": ti.log,
    "sin": ti.sin,
    "cos": ti.cos,
    "tan": ti.tan,
    "asin": ti.asin,
    "acos": ti.acos,
    "atan": lambda a: ti.atan2(a, ti.cast(1, ti.f64)),
    "sinh": lambda a: ti.tanh(a) * (ti.exp(a) + ti.exp(-a)) / 2,
    "cosh": lambda a: (ti.exp(a) + ti.exp(-a)) / 2,
    "tanh": ti.tanh,
    "asinh": asinh,
    "acosh": lambda a: log1p(a - 1 + ti.sqrt(a - 1) * ti.sqrt(a + 1)),
    "atanh": lambda a: ti.select(a < 0, -1, 1) * log1p(2 * abs(a) / (1 - abs(a))) / 2,
}
BINARY: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "mod": remainder,
    "min": lambda a, b: poisoned(ti.min(a, b), a, b),
    "max": lambda a, b: poisoned(ti.max(a, b), a, b),
    "hypot": hypot,
    "atan2": ti.atan2,
    "lt": lambda a, b: truth(a < b),
    "le": lambda a, b: truth(a <= b),
    "gt": lambda a, b: truth(a > b),
    "ge": lambda a, b: truth(a >= b),
    "eq": lambda a, b: truth(a == b),
    "ne": lambda a, b: truth(ti.select(a == b, 0, 1)),
    "and": lambda a, b: truth(ti.select((a == 0) | (b == 0), 0, 1)),
    "or": lambda a, b: truth(ti.select((a == 0) & (b == 0), 0, 1)),
    SCRAMBLE: scramble,
}
CODES = {name: n for n, name in enumerate(["end", "constant", "x", "y", "z", "t", "where", "series", *UNARY, *BINARY])}
FIRST_UNARY, FIRST_BINARY = CODES["series"] + 1, CODES["series"] + 1 + len(UNARY)


class Interpreter(Traced):
    def __init__(self, programs: Segment, compiled: bool) -> None:
        self.programs = programs
        self.compiled = compiled  # a case without expressions to run leaves the interpreter out of its kernel

    @ti.func
    def evaluate(self, at: Int, point: Point, time: Real) -> Real:
        """Run the program that starts at `at`, in float64."""
        top = ti.cast(0, ti.f64)
        stack, depth = ti.Vector([top] * STACK), 0
        while True:
            code = ti.cast(self.programs[at], ti.i32)
            at += 1
            if code == CODES["end"]:
                break
            if code < CODES["where"]:
                stack[depth], top = top, time
                depth += 1
                if code == CODES["constant"]:
                    top = self.programs[at]
                    at += 1
                for axis in ti.static(range(point.n)):
                    if code == CODES["x"] + axis:
                        top = point[axis]
            elif code == CODES["where"]:
                depth -= 2
                top = ti.select(stack[depth] == 0, top, stack[depth + 1])
            elif code == CODES["series"]:
                top = series_value(self.programs, ti.cast(top, ti.i32), time)
            elif code < FIRST_BINARY:
                for n, operation in ti.static(enumerate(UNARY.values(), FIRST_UNARY)):
                    if code == n:
                        top = operation(top)
            else:
                depth -= 1
                below = stack[depth]
                for n, operation in ti.static(enumerate(BINARY.values(), FIRST_BINARY)):
                    if code == n:
                        top = operation(below, top)
        return top
