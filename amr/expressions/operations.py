"""The operations of an expression's program, and what each means. Truth is 1.0 or 0.0; all but zero is true."""

from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from amr.expressions.noise import SCRAMBLE, scramble

Array: TypeAlias = NDArray[np.float64]
Program: TypeAlias = tuple[float | str, ...]  # postfix: constants, variables and names of operations
Value = TypeVar("Value")

AXES = ("x", "y", "z")
VARIABLES = (*AXES, "t")

FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "mod": np.mod,
    "min": np.minimum,
    "max": np.maximum,
    "hypot": np.hypot,
    "atan2": np.arctan2,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "neg": np.negative,
    "not": np.logical_not,
    "abs": np.abs,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "where": np.where,
    SCRAMBLE: scramble,
}

OPERATIONS: dict[str, int] = {
    name: function.nin if isinstance(function, np.ufunc) else 2 + (name == "where")
    for name, function in FUNCTIONS.items()
}


def apply(operation: str, *operands: Array | float) -> Array:
    return np.asarray(FUNCTIONS[operation](*operands), dtype=np.float64)


def interpret(
    program: Program,
    variables: Mapping[str, Value],
    constant: Callable[[float], Value],
    operate: Callable[..., Value],
) -> Value:
    """Run a program on any kind of value. Overflow and invalid operations give inf and NaN without a warning."""
    stack: list[Value] = []
    with np.errstate(all="ignore"):
        for item in program:
            if not isinstance(item, str):
                stack.append(constant(item))
            elif item in OPERATIONS:
                arity = OPERATIONS[item]
                stack[-arity:] = [operate(item, *stack[-arity:])]
            elif item in variables:
                stack.append(variables[item])
            else:
                raise TypeError(f"the expression needs a value for {item}")
    return stack.pop()
