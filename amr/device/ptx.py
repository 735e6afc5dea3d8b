"""A CUDA kernel as PTX, which the driver launches without Taichi."""

import ctypes
import os
import re
import signal
import tempfile
import warnings
from pathlib import Path
from typing import Any

from taichi.lang import impl

from amr.device import cuda
from amr.errors import RunError

CONTEXT_WORDS = 4  # Taichi's kernels take one struct. These read only its first word, the arguments' address
INHERITED_FILES = 4096  # descriptors, among which are the run's lock and the driver's own


class Module:
    """One kernel, loaded. Each of its workers gets so many threads, and bytes of dynamic shared memory."""

    def __init__(self, ptx: bytes, threads: int, dynamic_bytes: int) -> None:
        (name,) = re.findall(rb"\.entry (\w+)", ptx)
        module = cuda.call("cuModuleLoadDataEx", ptx + b"\0", 0, [], [])
        self.function = cuda.call("cuModuleGetFunction", module, name)
        self.threads, self.dynamic_bytes = threads, dynamic_bytes
        most = cuda.driver().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        cuda.call("cuFuncSetAttribute", self.function, most, dynamic_bytes)

    def launch(self, workers: int, arguments: int) -> None:
        context = (ctypes.c_uint64 * CONTEXT_WORDS)(arguments)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(context))
        shape = max(workers, 1), 1, 1, self.threads, 1, 1, self.dynamic_bytes
        cuda.call("cuLaunchKernel", self.function, *shape, 0, ctypes.addressof(parameters), 0)

    def residents(self) -> int:
        """The thread blocks that a multiprocessor holds at once."""
        query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        return int(cuda.call(query, self.function, self.threads, self.dynamic_bytes))


def ptx_of(kernel: Any, residents: int) -> bytes:
    """With its registers limited so that `residents` thread blocks fit a multiprocessor. Taichi always asks for two.

    Taichi parts with PTX only as a file in the working directory, as it is about to launch a kernel. So a forked child
    goes to another directory and tries that launch, which fails once the file is written: CUDA serves no such child.
    """
    program, config = impl.get_runtime().prog, impl.current_cfg()
    compiled = program.compile_kernel(program.config(), program.get_device_caps(), kernel._primal.kernel_cpp)
    arguments = kernel._primal.kernel_cpp.make_launch_context()
    with tempfile.TemporaryDirectory() as scratch:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of other threads, whose locks the child never takes
            child = os.fork()
        if not child:
            try:
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are for the parent to answer
                os.closerange(0, INHERITED_FILES)
                for _ in ("stdin", "stdout", "stderr"):
                    os.open(os.devnull, os.O_RDWR)
                os.chdir(scratch)
                config.print_kernel_asm = True
                program.launch_kernel(compiled, arguments)
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        ptx = b"".join(file.read_bytes() for file in Path(scratch).glob("*.ptx")).rstrip(b"\0")
    if not ptx.rstrip().endswith(b"}"):
        raise RunError(f"The compiler left no whole kernel in {scratch} (status {status}). Is that disk full?")
    return ptx.replace(b".minnctapersm 2", b".minnctapersm %d" % residents)
