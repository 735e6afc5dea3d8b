"""Copies from the device that run beside the solver, on a stream of their own."""

import queue
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.device import cuda
from amr.device.memory import Buffer
from amr.device.pinning import pinned_bytes
from amr.device.runtime import Device, Span
from amr.support.host import free_memory, resident_bytes

HOST_BUFFERS = 2  # a snapshot and a checkpoint are often due together; a third file waits, so memory cannot pile up


class HostBuffer:
    """Host memory in which one copy lands: pinned on CUDA, and on the CPU the very arrays that the kernel fills."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.bytes: NDArray[np.uint8] = np.empty(0, "u1")
        if device.card:
            self.began, self.ended = cuda.Event(), cuda.Event()
            self.ended.record()

    def reserve(self, size: int) -> None:
        if size <= self.bytes.size:
            return
        self.bytes = np.empty(0, "u1")
        if self.device.card:
            free, bound = free_memory()
            if size > free:  # pinning it would get the process killed
                raise MemoryError(bound)
            self.bytes = pinned_bytes(self.device, size)
        else:
            self.bytes = np.empty(size, "u1")


class HostCopy:
    """Arrays on their way to the host. Any thread may wait for them, and must release them afterwards."""

    def __init__(self, stager: "Stager", host: HostBuffer, arrays: Sequence[NDArray[Any]]) -> None:
        self.stager, self.host, self.arrays = stager, host, arrays

    def wait(self) -> Span | None:
        """Return once `arrays` are whole, with the time that the copy took if there was one."""
        device = self.stager.device
        if not device.card:
            return None
        device.card.enter()
        self.host.ended.wait()
        return device.span(self.host.began, self.host.ended)

    def release(self) -> None:
        self.stager.free.put(self.host)


class Stager:
    """Owns the staging arrays, the copy stream, its events and the pinned memory.

    Making any of these stalls the device, so they are made up front, and again only when the mesh outgrows them.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.staging: list[Buffer] = []
        self.free: queue.LifoQueue[HostBuffer] = queue.LifoQueue()
        self.host_buffers = [HostBuffer(device) for _ in range(HOST_BUFFERS)]
        for host in self.host_buffers:
            self.free.put(host)
        if device.card:
            self.stream, self.packed = cuda.side_stream(), cuda.Event()

    def prepare(self, dtype: np.dtype, fields: int, room: int) -> None:
        """Make room for so many values of each field. Call it before the first copy is sent."""
        for host in self.host_buffers:
            host.reserve(fields * room * dtype.itemsize)
        if self.device.card:
            self.stage(dtype, fields, room)

    def taken_bytes(self) -> int:
        """Of the host's memory."""
        return sum(host.bytes.size if self.device.card else resident_bytes(host.bytes) for host in self.host_buffers)

    def stage(self, dtype: np.dtype, fields: int, room: int) -> None:
        self.staging.clear()  # first, so that the device never holds both
        self.staging.extend([Buffer(self.device, dtype, room) for _ in range(fields)])

    def send(
        self, pack: Callable[[Sequence[Buffer]], None], dtype: np.dtype, fields: int, count: int, room: int
    ) -> HostCopy:
        """Have `pack` fill `count` values of each of so many buffers, and start copying them to the host.

        This waits while every host buffer is taken. Whatever is too small is made anew, for `room` values a field.
        """
        host = self.free.get()
        try:
            size = count * dtype.itemsize
            if host.bytes.size < fields * size:
                host.reserve(fields * room * dtype.itemsize)
            arrays = [host.bytes[n * size : (n + 1) * size].view(dtype) for n in range(fields)]
            if self.device.card:
                self.copy(pack, host, arrays, room)
            else:
                pack([Buffer.around(self.device, array) for array in arrays])
        except BaseException:
            self.free.put(host)
            raise
        return HostCopy(self, host, arrays)

    def copy(
        self, pack: Callable[[Sequence[Buffer]], None], host: HostBuffer, arrays: Sequence[NDArray[Any]], room: int
    ) -> None:
        for other in self.host_buffers:
            other.ended.wait()  # the staging arrays are free again
        first = arrays[0]
        if (
            len(self.staging) < len(arrays)
            or self.staging[0].length < first.size
            or self.staging[0].dtype != first.dtype
        ):
            self.stage(first.dtype, len(arrays), room)
        pack(self.staging[: len(arrays)])
        self.packed.record()
        cuda.call("cuStreamWaitEvent", self.stream, self.packed.handle, 0)
        host.began.record(self.stream)
        for array, staged in zip(arrays, self.staging, strict=False):
            cuda.call("cuMemcpyDtoHAsync", array.ctypes.data, staged.address, array.nbytes, self.stream)
        host.ended.record(self.stream)
