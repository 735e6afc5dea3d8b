"""Calls to the CUDA driver. They need the driver alone, and no toolkit."""

import ctypes
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from amr.errors import RunError

OLDEST_DRIVER = 12000  # CUDA 12.0, as cuDriverGetVersion counts. cuda-bindings finds no function in an older one
NO_GPU = "No GPU was found"
HINTS = {
    "CUDA_ERROR_OUT_OF_MEMORY": "Its memory is full: see nvidia-smi for what holds it",
    "CUDA_ERROR_NOT_INITIALIZED": 'If a parent process uses CUDA, start this one with "spawn" and not "fork"',
}


@cache
def library() -> ctypes.CDLL:
    """The driver itself, for the calls that cuda-bindings cannot make on every version of it."""
    return ctypes.CDLL("libcuda.so.1")


@cache
def driver() -> Any:
    from cuda.bindings import driver

    return driver


def call(name: str, *arguments: Any) -> Any:
    """Call a driver function, and return what it hands back beside its status."""
    status, *results = getattr(driver(), name)(*arguments)
    check(status, name)
    return results[0] if len(results) == 1 else tuple(results)


def check(status: int, name: str) -> None:
    if status:
        fault = RunError(f"The CUDA driver reported {driver().CUresult(status).name} in {name}.")
        if status == driver().CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError("the memory that the CUDA driver can provide") from fault
        raise fault


def reason(error: BaseException) -> str:
    """What the driver said, be it to us or to Taichi, and the way out where one is known."""
    text = str(error.__cause__ or error)
    said = re.sub(r"^\[.*?\] ", "", text).strip().partition("\n")[0].rstrip(".")  # less the place in Taichi's source
    return ". ".join([said, *(hint for status, hint in HINTS.items() if status in said)])


@dataclass(frozen=True)
class Card:
    name: str
    context: Any  # the primary context, which is Taichi's too
    generation: int  # the major number of its compute capability
    multiprocessors: int
    threads: int  # that each of them holds
    registers: int
    shared_bytes: int
    worker_bytes: int  # the most of those that one thread block may have

    def enter(self) -> None:
        """Let the calling thread use the card."""
        call("cuCtxSetCurrent", self.context)

    def free_bytes(self) -> int:
        return int(call("cuMemGetInfo")[0])


def attribute(name: str) -> Any:
    return getattr(driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")


def warm_up() -> None:
    """Start the driver and the first GPU's context, which takes a third of a second. `find_card` reports any fault."""
    with suppress(OSError, AttributeError):
        handle, context = ctypes.c_int(), ctypes.c_void_p()
        if not (library().cuInit(0) or library().cuDeviceGet(ctypes.byref(handle), 0)):
            library().cuDevicePrimaryCtxRetain(ctypes.byref(context), handle)


def find_card() -> Card | str:
    """The first visible GPU, or the reason why there is none."""
    version = ctypes.c_int()
    try:
        library().cuDriverGetVersion(ctypes.byref(version))
    except OSError as error:
        return f"{NO_GPU}: there is no NVIDIA driver" if "No such file" in str(error) else f"The driver fails: {error}"
    if 0 < version.value < OLDEST_DRIVER:
        return (
            f"The NVIDIA driver is for CUDA {version.value // 1000}.{version.value % 1000 // 10}, "
            "and CUDA 12.0 is needed. Update it to version 525 or later"
        )
    try:
        call("cuInit", 0)
        handle = call("cuDeviceGet", 0)
        name = call("cuDeviceGetName", 256, handle).split(b"\0")[0].decode()
        each = [f"MAX_{what}_PER_MULTIPROCESSOR" for what in ("THREADS", "REGISTERS", "SHARED_MEMORY")]
        properties = ("COMPUTE_CAPABILITY_MAJOR", "MULTIPROCESSOR_COUNT", *each, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        numbers = [call("cuDeviceGetAttribute", attribute(wanted), handle) for wanted in properties]
        return Card(name, call("cuDevicePrimaryCtxRetain", handle), *numbers)
    except Exception as error:  # cuda-bindings has no one class for a function that it cannot find
        return f"{NO_GPU}. " * ("CUDA_ERROR_NO_DEVICE" in str(error)) + reason(error)


class Event:
    """A point in a stream. Waiting for it lets other Python threads run, which `ti.sync` does not."""

    def __init__(self) -> None:
        self.handle = call("cuEventCreate", driver().CUevent_flags.CU_EVENT_DEFAULT)

    def record(self, stream: Any = 0) -> None:
        """Mark the end of the work queued so far. Stream 0 is the one on which Taichi launches."""
        call("cuEventRecord", self.handle, stream)

    def wait(self) -> None:
        call("cuEventSynchronize", self.handle)

    def passed(self) -> bool:
        return bool(driver().cuEventQuery(self.handle)[0] != driver().CUresult.CUDA_ERROR_NOT_READY)

    def seconds_since(self, earlier: "Event") -> float:
        """cuda-bindings 13 would ask for cuEventElapsedTime_v2, which drivers have only from CUDA 12.8 on."""
        milliseconds, events = ctypes.c_float(), (ctypes.c_void_p(int(event.handle)) for event in (earlier, self))
        check(library().cuEventElapsedTime(ctypes.byref(milliseconds), *events), "cuEventElapsedTime")
        return milliseconds.value / 1000


def side_stream() -> Any:
    """Taichi launches on the legacy default stream, which would wait for any stream but a non-blocking one."""
    return call("cuStreamCreate", driver().CUstream_flags.CU_STREAM_NON_BLOCKING)
