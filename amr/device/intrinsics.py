"""Calls into intrinsics.ll, from device code."""

import zlib
from pathlib import Path
from typing import Any

import taichi as ti
from taichi._lib import core
from taichi.lang import impl
from taichi.lang.expr import make_expr_group

# The two differ only in the data layout that they declare, which the linker would otherwise warn about.
BITCODE = {
    ti.cuda: Path(__file__).with_name("intrinsics_cuda.bc"),
    ti.cpu: Path(__file__).with_name("intrinsics_cpu.bc"),
}


def bitcode() -> Path:
    return BITCODE[impl.current_cfg().arch]


def call(name: str, *places: Any) -> None:
    """Each argument must be a variable."""
    builder = impl.get_runtime().compiling_callable.ast_builder()
    arguments, results = make_expr_group(places), make_expr_group([])
    builder.insert_external_func_call(0, "", str(bitcode()), f"amr_{name}", arguments, results, core.DebugInfo(""))


def applied(name: str, value: Any) -> Any:
    """The result of a function that changes its one argument."""
    variable = impl.expr_init(value)
    call(name, variable)
    return variable


def checksum() -> int:
    """Taichi's kernel cache knows the bitcode only by its file's name."""
    return zlib.crc32(bitcode().read_bytes()) >> 1
