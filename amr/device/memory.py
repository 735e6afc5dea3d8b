"""Arrays in the device's memory."""

import itertools
import os
import weakref
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from amr.device import cuda
from amr.device.runtime import Device
from amr.device.views import scalar_type
from amr.errors import RunError
from amr.support.host import resident_bytes

MAX_ELEMENTS = 2**31 - 1  # indices have 32 bits
# A CPU's arrays start at different lines of a page, or a cell's fields would compete for one set of its first cache.
PAGE, STAGGER = 4096, itertools.count(0, 7 * 64)


def free(device: Device, address: int) -> None:
    """On whichever thread lets go of a buffer, once the kernels that were launched have ended."""
    with suppress(RunError):  # a kernel's fault, which its launch reports
        if device.card and device.process == os.getpid():
            device.card.enter()
            cuda.call("cuCtxSynchronize")
            cuda.call("cuMemFree", address)


class Buffer:
    """A flat array that starts as zeros. Its items may be records, whose members must share one type."""

    def __init__(self, device: Device, dtype: DTypeLike, length: int) -> None:
        self.device, self.dtype, self.length = device, np.dtype(dtype), length
        scalar = scalar_type(self.dtype)
        elements = max(1, length * self.dtype.itemsize // scalar.itemsize)
        if elements > MAX_ELEMENTS:
            raise MemoryError("the limit of 2**31 values per array")
        if device.card:
            try:
                self.address = int(cuda.call("cuMemAlloc", elements * scalar.itemsize))
            except MemoryError as error:
                raise MemoryError("the device's free memory") from error
            weakref.finalize(self, free, device, self.address).atexit = False
            cuda.call("cuMemsetD8", self.address, 0, elements * scalar.itemsize)
        else:
            room = np.zeros(elements * scalar.itemsize + PAGE, "u1")
            start = (next(STAGGER) - room.ctypes.data) % PAGE
            self.array: Any = room[start : start - PAGE].view(scalar)
            self.address = self.array.ctypes.data

    @classmethod
    def holding(cls, device: Device, values: NDArray[Any]) -> "Buffer":
        buffer = cls(device, values.dtype, values.size)
        buffer.write(values)
        return buffer

    @classmethod
    def around(cls, device: Device, values: NDArray[Any]) -> "Buffer":
        """On the CPU a contiguous array's own memory, and on a GPU a copy of it."""
        if device.card:
            return cls.holding(device, values)
        values = np.ascontiguousarray(values).reshape(-1)
        buffer = cls(device, values.dtype, 0)
        buffer.array, buffer.length, buffer.address = values, values.size, values.ctypes.data
        return buffer

    def read(self, count: int | None = None) -> NDArray[Any]:
        """A copy of the first items."""
        values = np.empty(self.length if count is None else count, self.dtype)
        if not values.size:
            return values
        if self.device.card:
            cuda.call("cuMemcpyDtoH", values.ctypes.data, self.address, values.nbytes)
        else:
            values.view("u1")[:] = self.array.view("u1")[: values.nbytes]
        return values

    def write(self, values: NDArray[Any], first: int = 0) -> None:
        """Replace some items."""
        values = np.ascontiguousarray(values, self.dtype).reshape(-1)
        start = first * self.dtype.itemsize
        assert first + values.size <= self.length
        if not values.size:
            return
        if self.device.card:
            cuda.call("cuMemcpyHtoD", self.address + start, values.ctypes.data, values.nbytes)
        else:
            self.array.view("u1")[start : start + values.nbytes] = values.view("u1")

    def taken_bytes(self) -> int:
        """How much less of the device's memory is free for this buffer's sake."""
        return self.length * self.dtype.itemsize if self.device.card else resident_bytes(self.array)

    def grown(self, length: int) -> "Buffer":
        """A longer buffer that begins with the same items."""
        longer = Buffer(self.device, self.dtype, length)
        if self.device.card:
            cuda.call("cuMemcpyDtoD", longer.address, self.address, self.length * self.dtype.itemsize)
        else:
            longer.array[: self.array.size] = self.array
        return longer


class Mirror(Buffer):
    """One record on the device, with a copy that the host reads and changes as `mirror["member"]`."""

    def __init__(self, device: Device, dtype: DTypeLike) -> None:
        super().__init__(device, dtype, 1)
        self.copy = np.zeros(1, dtype)

    def __getitem__(self, member: str) -> Any:
        value = self.copy[member][0]
        return value if value.ndim else value.item()

    def update(self, **members: Any) -> None:
        """Change members of the copy. An array may be given in part, from its start."""
        for member, value in members.items():
            if self.copy[member].ndim > 1:
                self.copy[member][0, : len(value)] = value
            else:
                self.copy[member] = value

    def push(self) -> None:
        self.write(self.copy)

    def pull(self) -> None:
        self.copy = self.read()
