"""Memory that a kernel fills and MPI sends, or the other way round."""

from amr.device import cuda
from amr.device.memory import Buffer
from amr.device.pinning import pinned_bytes
from amr.device.runtime import Device

LEAST_BYTES = 1 << 20


class Mailbox:
    """Kernels use `buffer`, and MPI `address`. Unless MPI `reads_device`, for a GPU that is a pinned copy.

    Copies take a stream of their own, so they run beside the solver.
    """

    def __init__(self, device: Device, reads_device: bool) -> None:
        self.device, self.is_staged = device, device.has_own_memory and not reads_device
        self.buffer, self.size, self.address = Buffer(device, "i8", 0), 0, 0
        if device.card:
            self.stream, self.event = cuda.side_stream(), cuda.Event()

    def reserve(self, size: int) -> None:
        """If it grows, its contents are lost."""
        if size > self.size:
            self.size = max(2 * size, LEAST_BYTES)
            self.buffer = Buffer(self.device, "i8", self.size // 8)
            self.pinned = pinned_bytes(self.device, self.size) if self.is_staged else None
            self.address = self.buffer.address if self.pinned is None else self.pinned.ctypes.data
            self.device.finish()  # it has been cleared before anything arrives

    def close(self, size: int) -> None:
        """The kernels that have been launched fill it with so many bytes."""
        if self.device.card:
            self.event.record()
        if self.is_staged and size:
            cuda.call("cuStreamWaitEvent", self.stream, self.event.handle, 0)
            cuda.call("cuMemcpyDtoHAsync", self.address, self.buffer.address, size, self.stream)
            self.event.record(self.stream)

    def open(self, size: int) -> None:
        """MPI has filled it with so many bytes."""
        if self.is_staged and size:
            cuda.call("cuMemcpyHtoDAsync", self.buffer.address, self.address, size, self.stream)
            self.event.record(self.stream)

    def wait(self) -> None:
        """Until the other side may read it."""
        if self.device.card:
            self.event.wait()
