"""From the text of an expression to its program. Python's grammar parses it; nothing is ever executed."""

import ast
import math
import re
import warnings
from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from amr.expressions.noise import NOISE, SCRAMBLE
from amr.expressions.operations import AXES, OPERATIONS, VARIABLES, Program, apply
from amr.support.faults import Undecided, listed, shown
from amr.support.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH, MAX_STACK
from amr.support.spelling import did_you_mean

RootCells: TypeAlias = Mapping[str, tuple[float, float]]  # by axis, where the first starts and how wide each is

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.Mod: "mod",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.And: "and",
    ast.Or: "or",
    ast.USub: "neg",
    ast.Not: "not",
}
CALLS = {
    **{name: name for name in OPERATIONS if name not in (*OPERATORS.values(), SCRAMBLE)},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{"pow": "pow", "mod": "mod", "ln": "log", "minimum": "min", "maximum": "max"},
}
VARIADIC = ("min", "max", "hypot")
SYMBOLS = {"T": "temperature", "rho": "density", "p": "pressure", "P": "pressure", "h": "depth"}  # for hints alone
CONSTANTS = {"pi": math.pi, "\N{GREEK SMALL LETTER PI}": math.pi, "true": 1.0, "false": 0.0}

# Replacing ^ in the text gives it the precedence of **, which Python's own ^ lacks.
SPELLINGS = str.maketrans(
    {
        "^": "**",
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{LESS-THAN OR EQUAL TO}": "<=",
        "\N{GREATER-THAN OR EQUAL TO}": ">=",
    }
)
ADVICE = {
    r"[&|~]|!(?!=)": "Write and, or, not.",
    r"(?<![<>=!])=(?!=)": "Compare with ==, <= or >=.",
    r"//": "Write floor(a / b).",
    r"\b(np|numpy|math|ti)\.": "Write functions without a prefix, as in sin(x).",
    r"^[^(]*\d,\d": "Write decimals with a point.",
    r"\b\d+(?![eE][-+]?\d) ?(?!(and|or|if|else)\b)[A-Za-z(]|\) ?\(": "Write products with *, as in 2*x, and no units.",
    r"[\[\]{}]": "Group with round brackets.",
}
TOO_DEEP = f"has operations nested more than {MAX_EXPRESSION_DEPTH} deep, counting each term of a sum. Simplify it."


def parse(
    text: str, variables: Collection[str], parameters: Mapping[str, float | None], cells: RootCells | None = None
) -> Program:
    """The program of `text`, with constants folded. A parameter that is None has a fault of its own."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"has {len(text)} characters, and the limit is {MAX_EXPRESSION_LENGTH}.")
    with np.errstate(all="ignore"):
        program = Lowering(text, variables, parameters, cells or {}).lower(syntax_tree(text), depth=0)
    for item in program:
        if isinstance(item, float) and not math.isfinite(item):
            part = "it" if len(program) == 1 else "a part of it"
            raise ValueError(f"must be finite, but {shown(text)} is not: {part} gives {item}.")
    if max(accumulate(1 - OPERATIONS.get(str(item), 0) for item in program)) > MAX_STACK:
        raise ValueError(f"needs more than {MAX_STACK} values at once. Nest fewer brackets, or put the deepest first.")
    return program


def syntax_tree(text: str) -> ast.expr:
    source = " ".join(text.translate(SPELLINGS).split())
    if not source:
        raise ValueError("is empty. Give a number or an expression.")
    if stray := re.search(r"[^\w .,()*/%<>=!+-]", source):
        raise unreadable(text, f"{shown(stray[0])} is not allowed")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise ValueError(TOO_DEEP) from None
        raise unreadable(text, re.split(r"[.;:] ", error.msg)[0]) from None
    except (RecursionError, MemoryError):
        raise ValueError(TOO_DEEP) from None


def unreadable(text: str, cause: str) -> ValueError:
    advice = next((f" {advice}" for pattern, advice in ADVICE.items() if re.search(pattern, text)), "")
    return ValueError(f"cannot be read as an expression: {cause} in {shown(text)}.{advice}")


def combine(operation: str, *operands: Program) -> Program:
    """The program that applies an operation to others, or its value if that is already known."""
    constants = [operand[0] for operand in operands if len(operand) == 1 and isinstance(operand[0], float)]
    if len(constants) == len(operands):
        return (float(apply(operation, *constants)),)
    if operation == "where" and len(operands[0]) == 1 and isinstance(operands[0][0], float):
        return operands[1] if operands[0][0] else operands[2]
    # A chained comparison repeats its middle terms, so a short text can stand for a huge program.
    if sum(map(len, operands)) >= MAX_EXPRESSION_LENGTH:
        raise ValueError(f"has more than {MAX_EXPRESSION_LENGTH} terms and operations. Simplify it.")
    return (*sum(operands, ()), operation)


def chain(operation: str, operands: list[Program]) -> Program:
    if len(operands) > MAX_EXPRESSION_DEPTH:
        raise ValueError(TOO_DEEP)
    program = operands[0]
    for operand in operands[1:]:
        program = combine(operation, program, operand)
    return program


class Lowering:
    """Turns the allowed nodes of a syntax tree into a program, and refuses all others."""

    def __init__(
        self, text: str, variables: Collection[str], parameters: Mapping[str, float | None], cells: RootCells
    ) -> None:
        self.text, self.variables, self.parameters, self.cells = text, variables, parameters, cells

    def lower(self, node: ast.expr, depth: int) -> Program:
        if depth > MAX_EXPRESSION_DEPTH:
            raise ValueError(TOO_DEEP)
        depth += 1
        match node:
            case ast.Constant(value=int() | float() as number):
                return (float(number) if number < 1e308 or isinstance(number, float) else math.inf,)
            case ast.Name(id=name):
                return (self.look_up(name),)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.lower(node.operand, depth)
            case ast.UnaryOp():
                return combine(self.operator(node.op), self.lower(node.operand, depth))
            case ast.BinOp():
                return combine(self.operator(node.op), self.lower(node.left, depth), self.lower(node.right, depth))
            case ast.BoolOp():
                return chain(self.operator(node.op), [self.lower(value, depth) for value in node.values])
            case ast.Compare():
                pairs = pairwise([self.lower(term, depth) for term in (node.left, *node.comparators)])
                tests = [combine(self.operator(op), *pair) for op, pair in zip(node.ops, pairs, strict=True)]
                return chain("and", tests)
            case ast.IfExp():
                return combine("where", *[self.lower(part, depth) for part in (node.test, node.body, node.orelse)])
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name == NOISE:
                return self.noise([self.lower(argument, depth) for argument in node.args])
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                operation = self.function(name, len(node.args))
                arguments = [self.lower(argument, depth) for argument in node.args]
                return chain(operation, arguments) if operation in VARIADIC else combine(operation, *arguments)
        raise unreadable(self.text, "only numbers, names, operators and plain calls are allowed")

    def noise(self, arguments: list[Program]) -> Program:
        """The seed, scrambled with the number of the box along each axis."""
        if not 1 <= len(arguments) <= 2:
            raise ValueError(f"calls noise with {len(arguments)} arguments. Write noise(seed) or noise(seed, size).")
        program, *size = arguments
        if not (axes := [axis for axis in AXES if axis in self.variables]):
            raise ValueError("uses noise, which varies from place to place, but this value may not.")
        if size and not (len(size[0]) == 1 and isinstance(size[0][0], float) and size[0][0] > 0):
            raise ValueError("calls noise with a size that is not a constant above 0.")
        for axis in axes:
            if not size and axis not in self.cells:
                raise Undecided
            start, width = (0.0, float(size[0][0])) if size else self.cells[axis]
            program = combine(SCRAMBLE, program, (axis, start, "sub", 1 / width, "mul", "floor"))
        return program

    def operator(self, node: ast.AST) -> str:
        if type(node) not in OPERATORS:
            raise unreadable(self.text, "an operator is not allowed")
        return OPERATORS[type(node)]

    def function(self, name: str, count: int) -> str:
        if name in VARIABLES or name in CONSTANTS or name in self.parameters:
            raise ValueError(f"calls {name}, which is not a function. Write a product as {name}*(...).")
        if name not in CALLS:
            raise ValueError(f"calls the unknown function {shown(name)}.{did_you_mean(name, [*CALLS, NOISE])}")
        operation = CALLS[name]
        arity = OPERATIONS[operation]
        if count < arity or (count > arity and operation not in VARIADIC):
            more = " or more" if operation in VARIADIC else ""
            raise ValueError(f"calls {name} with {count} argument{'s' * (count != 1)}, but it takes {arity}{more}.")
        return operation

    def look_up(self, name: str) -> float | str:
        if name in self.variables:
            if name in self.parameters or name in CONSTANTS or name in OPERATIONS:
                other = "a parameter" if name in self.parameters else "a word of expressions"
                raise ValueError(f"uses {name}, which is both a field and {other}. Rename one.")
            return name
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name in self.parameters:
            value = self.parameters[name]
            if value is None:
                raise Undecided
            return float(value)
        if name in VARIABLES:
            allowed = f"may depend only on {listed(self.variables)}" if self.variables else "must be a constant"
            raise ValueError(f"uses {name}, but {allowed}.")
        if name == NOISE:
            raise ValueError("uses noise without a seed. Write noise(1), or define it under [parameters].")
        if name in CALLS:
            raise ValueError(f"uses the function {name} without arguments. Write {name}(...).")
        fields = [field for field in self.variables if field not in VARIABLES]
        otherwise = " Define it under [parameters]." + f" The fields here are {listed(fields or [''])}." * bool(fields)
        meant = SYMBOLS[name] if SYMBOLS.get(name) in fields else name
        advice = did_you_mean(meant, [*self.variables, *self.parameters, "pi"]) or otherwise
        raise ValueError(f"uses the unknown name {shown(name)}.{advice}")
