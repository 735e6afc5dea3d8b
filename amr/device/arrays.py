"""Arrays that device code knows by their addresses."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import taichi as ti
from taichi.lang import impl
from taichi.lang.util import to_taichi_type

from amr.device.intrinsics import call

ATOMICS = {"add": operator.add, "min": ti.min, "max": ti.max, "or": operator.or_}


class Array:
    """Indexing gives a `Place`. `Segment` and the other views take this wherever they take one of Taichi's arrays."""

    def __init__(self, address: Any, dtype: np.dtype) -> None:
        self.address, self.size, self.type = address, dtype.itemsize, to_taichi_type(dtype)
        self.dtype = dtype
        self.private = False  # to one thread, which needs no atomics

    def locate(self, index: Any) -> tuple[Any, Any]:
        """The first two arguments of an intrinsic."""
        return impl.expr_init(self.address), impl.expr_init(index)

    def exchange(self, operation: str, index: Any, value: Any = 0) -> Any:
        """Hand a value to an operation, and return what that leaves in its place."""
        variable = impl.expr_init(ti.cast(value, self.type))
        call(f"{operation}_{self.size}", *self.locate(index), variable)
        return variable

    def pair(self, index: Any) -> tuple[Any, Any]:
        """The item at an even index and the next, in one load."""
        first, second = (impl.expr_init(ti.cast(0, self.type)) for _ in range(2))
        call(f"load_pair_{self.size}", *self.locate(index), first, second)
        return first, second

    def __getitem__(self, index: Any) -> "Place":
        return Place(self, index if isinstance(index, int) else impl.expr_init(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        self.exchange("store", index, value)


class Place(impl.Expr):
    """An array's item. It can be assigned to, and as a value it is what the item held when it was named."""

    def __init__(self, array: Array, index: Any) -> None:
        super().__init__(array.exchange("load", index))
        self.array, self.index = array, index

    def _assign(self, value: Any) -> None:
        self.array[self.index] = value

    def _augassign(self, value: Any, operation: str) -> NoReturn:
        raise TypeError("Write a = a + b, or ti.atomic_add(a, b)")


def atomic(operation: str, original: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """One of Taichi's atomics, extended to places."""

    def extended(target: Any, value: Any) -> Any:
        if not isinstance(target, Place):
            return original(target, value)
        if not target.array.private:
            return target.array.exchange(operation, target.index, value)
        target._assign(ATOMICS[operation](target, value))
        return target

    return extended
