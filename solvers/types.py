"""Annotations for device code.

Taichi reads a function's annotations when it compiles it, and a type checker cannot follow its expressions. Each
name here therefore tells the reader what a value is, is `Any` to the checker, and tells Taichi how to pass it.
"""

import inspect
from typing import TYPE_CHECKING, Any, TypeAlias

import taichi as ti

if TYPE_CHECKING:
    Static: TypeAlias = Any
    Value: TypeAlias = Any
else:
    Static = ti.template()  # a Python object, known while compiling
    Value = inspect.Parameter.empty  # a device value, passed as a copy of whatever type it has

NOTHING = -0.0  # to start a sum with: unlike 0.0, adding it is no operation at all

Int: TypeAlias = Value
Real: TypeAlias = Value
Bool: TypeAlias = Value
Index: TypeAlias = Value  # one integer per axis
Point: TypeAlias = Value  # one real per axis
State: TypeAlias = Value  # one real per field, conserved (q) or primitive (w)
Slopes: TypeAlias = Value  # a matrix with a row per axis and a column per field
Pair: TypeAlias = Value
