"""The memory that this process may use, within the limits of its container or its scheduler's job."""

import ctypes
import mmap
from contextlib import suppress

import numpy as np
import psutil

from amr.support.cores import control_groups
from amr.support.wording import size

LIBC = ctypes.CDLL(None)
# A limit, the use that it bounds, and the entries of memory.stat that the kernel can reclaim: in version 2, then 1.
MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
    ("memory.high", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def free_memory() -> tuple[int, str]:
    """The bytes that can be had without swapping or being killed, and what sets that bound."""
    bounds = [(psutil.virtual_memory().available, "the host's free memory")]
    for group in control_groups("memory"):
        for limit_file, use_file, reclaimable in MEMORY_FILES:
            with suppress(OSError, ValueError):  # absent, or "max"
                limit, used = (int((group / name).read_text()) for name in (limit_file, use_file))
                entries = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                used -= sum(int(entries.get(name, 0)) for name in reclaimable)
                bounds.append((max(0, limit - used), f"the {size(limit)} that this job or container may use"))
    return min(bounds)


def free_host_bytes() -> int:
    return free_memory()[0]


def resident_bytes(array: np.ndarray) -> int:
    """An array takes memory only page by page, as it is first used."""
    before = array.ctypes.data % mmap.PAGESIZE
    start, length = ctypes.c_void_p(array.ctypes.data - before), before + array.nbytes
    pages = np.zeros(-(-length // mmap.PAGESIZE), "u1")
    LIBC.mincore(start, ctypes.c_size_t(length), ctypes.c_void_p(pages.ctypes.data))
    return min(array.nbytes, int(np.count_nonzero(pages & 1)) * mmap.PAGESIZE)
