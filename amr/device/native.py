"""A CPU kernel as machine code, which runs without Taichi and without the interpreter's lock."""

import ctypes
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import taichi as ti
from llvmlite import binding as llvm
from taichi.lang import impl

from amr.device.arithmetic import solver_arithmetic
from amr.support.cores import usable_cores

LAUNCHER = Path(__file__).with_name("launcher.ll")
LEAST_THREADS = 8  # that are started if there are so many workers, however few the cores


def host() -> tuple[Any, ...]:
    """What the code is made for, and by."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), llvm.llvm_version_info


def target_machine() -> Any:
    cpu, features, _ = host()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(cpu, features, opt=3, jit=True)


def machine_code_of(kernel: Any) -> bytes:
    """Taichi gives LLVM's optimised text, in which `function_body` is one turn of the kernel's loop."""
    builder = impl.get_runtime().prog.make_aot_module_builder(ti.cpu, [])
    builder.add("kernel", kernel._primal.kernel_cpp)
    with tempfile.TemporaryDirectory() as scratch:
        builder.dump(scratch, "")
        text = Path(scratch, "kernel.ll").read_text()
    module = llvm.parse_assembly(text.replace("define internal void @function_body(", "define void @function_body("))
    return bytes(target_machine().emit_object(module))


def load(code: bytes, name: str) -> tuple[Any, int]:
    """What holds the code in memory, and the address of one of its functions."""
    holder = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    holder.add_object_file(llvm.ObjectFileRef.from_data(code))
    holder.finalize_object()
    return holder, holder.get_function_address(name)


@cache
def launcher() -> tuple[Any, Any]:
    holder, address = load(target_machine().emit_object(llvm.parse_assembly(LAUNCHER.read_text())), "amr_serve")
    return holder, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


class Module:
    """One kernel, loaded."""

    def __init__(self, code: bytes) -> None:
        self.holder, self.body = load(code, "function_body")
        (_, self.serve), self.cores = launcher(), usable_cores()

    def launch(self, workers: int, arguments: int) -> None:
        if workers:
            threads = min(workers, max(self.cores, LEAST_THREADS))
            job = (ctypes.c_uint64 * 5)(arguments, self.body, workers, threads, 0)
            with solver_arithmetic():  # which the other threads inherit
                self.serve(ctypes.addressof(job))
