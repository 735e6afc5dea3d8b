"""Calls into intrinsics.ll, from device code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import taichi as ti
from taichi._lib import core
from taichi.lang import impl
from taichi.lang.expr import make_expr_group

from amr.device.views import Places, Run, Traced

LINE = 8  # values that one prefetch brings in, at the least

# The two differ only in the data layout that they declare, which the linker would otherwise warn about.
BITCODE = {ti.cuda: "intrinsics_cuda.bc", ti.cpu: "intrinsics_cpu.bc"}


def call(name: str, *places: Any) -> None:
    """Each argument must be a variable."""
    builder = impl.get_runtime().compiling_callable.ast_builder()
    arguments, results = make_expr_group(places), make_expr_group([])
    file = str(Path(__file__).with_name(BITCODE[impl.current_cfg().arch]))
    builder.insert_external_func_call(0, "", file, f"amr_{name}", arguments, results, core.DebugInfo(""))


def applied(name: str, value: Any) -> Any:
    """The result of a function that changes its one argument."""
    variable = impl.expr_init(value)
    call(name, variable)
    return variable


class Addresses(Traced):
    """Reals that are read and written together, like `Places`."""

    def __init__(self, addresses: Sequence[Any], real: Any) -> None:
        self.addresses, self.real = addresses, real

    def load(self) -> Any:
        values = [impl.expr_init(ti.cast(0, self.real)) for _ in self.addresses]
        for address, value in zip(self.addresses, values, strict=True):
            call(f"load_{self.real}", impl.expr_init(address), value)
        return Places(values).load()

    def store(self, vector: Any) -> None:
        values = Run(impl.expr_init(ti.cast(vector, self.real)))
        for n, address in enumerate(self.addresses):
            call(f"store_{self.real}", impl.expr_init(address), impl.expr_init(values[n]))

    def prefetch(self) -> None:
        """On CUDA, start bringing these in from memory."""
        for address in self.addresses:
            call("prefetch", impl.expr_init(address))


class DirectFields(Traced):
    """Like `Fields`, for arrays that are known by their addresses."""

    def __init__(self, starts: Sequence[Any], real: Any) -> None:
        self.starts, self.real = starts, real

    def __getitem__(self, cell: Any) -> Addresses:
        return self.near(cell, 0)

    def near(self, cell: Any, offset: int) -> Addresses:
        distance = impl.expr_init((ti.cast(cell, ti.i64) + offset) * (8 if self.real == ti.f64 else 4))
        return Addresses([start + distance for start in self.starts], self.real)
