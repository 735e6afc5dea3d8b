"""Host memory that a GPU can copy into while it computes.

The driver's own allocation takes 0.7 s for a gigabyte. Huge pages that several threads fault in take a fifth of that.
"""

import mmap
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from amr.device import cuda
from amr.device.runtime import Device
from amr.errors import RunError
from amr.support.cores import usable_cores

PIECE, THREADS = 32 << 20, 8
MADV_WIPEONFORK = 18  # or a fork could leave the child with the pages that the GPU writes to


def pinned_bytes(device: Device, size: int) -> NDArray[np.uint8]:
    """They are unpinned with the last view of them."""
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError("the host's free memory") from error
    for advice in (mmap.MADV_HUGEPAGE, MADV_WIPEONFORK):
        with suppress(OSError):  # from a kernel without it
            pages.madvise(advice)
    memory = np.frombuffer(pages, "u1")
    with ThreadPoolExecutor(min(THREADS, usable_cores())) as threads:
        list(threads.map(lambda start: memory[start : start + PIECE : mmap.PAGESIZE].fill(0), range(0, size, PIECE)))
    cuda.call("cuMemHostRegister", memory.ctypes.data, size, 0)
    weakref.finalize(memory, unpin, device, memory.ctypes.data, pages).atexit = False
    return memory


def unpin(device: Device, address: int, pages: mmap.mmap) -> None:
    """The pages are named so that they last until now."""
    with suppress(RunError):  # a kernel's fault, which its launch reports
        if device.card and device.process == os.getpid():
            device.card.enter()
            cuda.call("cuCtxSynchronize")
            cuda.call("cuMemHostUnregister", address)
