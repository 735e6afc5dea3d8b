"""Memory that both a kernel and MPI can reach."""

from typing import Any

from amr.device import cuda
from amr.device.memory import Buffer
from amr.device.pinning import pinned_bytes
from amr.device.runtime import Device

LEAST_BYTES = 1 << 20


class Mailbox:
    """For a GPU it is pinned on the host, and kernels reach across to it, unless it may be `on_device`."""

    def __init__(self, device: Device, on_device: bool) -> None:
        self.device, self.is_pinned = device, device.has_own_memory and not on_device
        self.size = self.address = self.device_address = 0
        self.memory: Any = None

    def reserve(self, size: int) -> None:
        """If it grows, its contents are lost."""
        if size <= self.size:
            return
        self.memory, self.size = None, max(size + size // 2, LEAST_BYTES)
        if self.is_pinned:
            self.memory = pinned_bytes(self.device, self.size)
            self.address = self.memory.ctypes.data
            self.device_address = int(cuda.call("cuMemHostGetDevicePointer", self.address, 0))
        else:
            self.memory = Buffer(self.device, "i8", self.size // 8 + 1)
            self.address = self.device_address = self.memory.address
