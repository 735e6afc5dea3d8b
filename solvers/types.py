"""Annotations for device code.

Taichi reads a function's annotations when it compiles it, and a type checker cannot follow its expressions. Each
name here therefore says what a value is to the reader, is `Any` to the checker, and tells Taichi to bind the
argument as it is: by reference, with no copy and no cast. A function must not assign to such an argument.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

import taichi as ti

if TYPE_CHECKING:
    Static: TypeAlias = Any
else:
    Static = ti.template()  # a Python value, known while compiling

Int: TypeAlias = Static
Real: TypeAlias = Static
Bool: TypeAlias = Static
Index: TypeAlias = Static  # one integer per axis
Point: TypeAlias = Static  # one real per axis
State: TypeAlias = Static  # one real per field, conserved (q) or primitive (w)
Pair: TypeAlias = Static
Struct: TypeAlias = Static
