"""The few calls to the CUDA driver that Taichi does not offer. They need the driver alone, and no toolkit."""

import ctypes
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

from amr.errors import RunError


@cache
def driver() -> Any:
    from cuda.bindings import driver

    return driver


def call(name: str, *arguments: Any) -> Any:
    """Call a driver function, and return what it hands back beside its status."""
    status, *results = getattr(driver(), name)(*arguments)
    if status == driver().CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the memory that the CUDA driver can provide")
    if status != driver().CUresult.CUDA_SUCCESS:
        raise RunError(f"The CUDA driver reported {status.name} in {name}.")
    return results[0] if len(results) == 1 else tuple(results)


@dataclass(frozen=True)
class Card:
    name: str
    context: Any  # the primary context, which is Taichi's too
    generation: int  # the major number of its compute capability
    multiprocessors: int
    threads: int  # that each of them holds
    registers: int
    shared_bytes: int

    def enter(self) -> None:
        """Let the calling thread use the card."""
        call("cuCtxSetCurrent", self.context)

    def free_bytes(self) -> int:
        """The memory that can still be had, once Taichi's pool has returned what it no longer uses."""
        call("cuCtxSynchronize")
        handle = call("cuCtxGetDevice")
        if call("cuDeviceGetAttribute", attribute("MEMORY_POOLS_SUPPORTED"), handle):
            call("cuMemPoolTrimTo", call("cuDeviceGetDefaultMemPool", handle), 0)
        return int(call("cuMemGetInfo")[0])


def attribute(name: str) -> Any:
    return getattr(driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")


def find_card() -> Card | str:
    """The first visible GPU, or the reason why there is none."""
    try:
        call("cuInit", 0)
        handle = call("cuDeviceGet", 0)
        name = call("cuDeviceGetName", 256, handle).split(b"\0")[0].decode()
        each = [f"MAX_{what}_PER_MULTIPROCESSOR" for what in ("THREADS", "REGISTERS", "SHARED_MEMORY")]
        properties = ("COMPUTE_CAPABILITY_MAJOR", "MULTIPROCESSOR_COUNT", *each)
        numbers = [call("cuDeviceGetAttribute", attribute(wanted), handle) for wanted in properties]
        return Card(name, call("cuDevicePrimaryCtxRetain", handle), *numbers)
    except (RunError, MemoryError) as error:
        return str(error).rstrip(".")
    except Exception:  # cuda-bindings has no one class for a library that it cannot load
        return "No NVIDIA driver was found"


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
        return float(call("cuEventElapsedTime", earlier.handle, self.handle)) / 1000


def side_stream() -> Any:
    """Taichi launches on the legacy default stream, which would wait for any stream but a non-blocking one."""
    return call("cuStreamCreate", driver().CUstream_flags.CU_STREAM_NON_BLOCKING)


class Sampler:
    """Reads an integer of the device's memory again and again while a kernel runs."""

    def __init__(self) -> None:
        self.stream, self.landing, self.end = side_stream(), int(call("cuMemHostAlloc", 4, 0)), Event()

    def watch(self, address: int) -> Counter[int]:
        """How often each value was seen before the work queued so far had ended."""
        self.end.record()
        seen: Counter[int] = Counter()
        while not (seen and self.end.passed()):
            call("cuMemcpyDtoHAsync", self.landing, address, 4, self.stream)
            call("cuStreamSynchronize", self.stream)
            seen[ctypes.c_int32.from_address(self.landing).value] += 1
        return seen
