"""How fast a device copies within its own memory: the bound on any solver that reads and writes its state once."""

import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from amr.device import cuda
from amr.device.memory import Buffer
from amr.device.runtime import Device
from amr.support.cores import usable_cores

COPY_BYTES = {"cuda": 2**30, "cpu": 2**28}  # well beyond the caches
COPIES_PER_TIMING = {"cuda": 8, "cpu": 1}  # on CUDA, enough to hide the time that it takes to queue the first
TIMINGS = 5


def copy_bandwidth(device: Device) -> float:
    """Bytes read plus bytes written per second. On the CPU, every usable core copies a share."""
    device.enter()
    size = 8 * int(min(COPY_BYTES[device.kind], device.free_bytes() / 4) / 8)
    source, target = Buffer(device, "f8", size // 8), Buffer(device, "f8", size // 8)
    if device.card:
        return 2 * size / seconds_for(device, lambda: cuda.call("cuMemcpyDtoD", target.address, source.address, size))
    source.array.fill(1)  # untouched pages would all be one page of zeros
    cores = usable_cores()
    shares = np.array_split(target.array, cores), np.array_split(source.array, cores)
    with ThreadPoolExecutor(cores) as threads:
        return 2 * size / seconds_for(device, lambda: list(threads.map(np.copyto, *shares)))


def seconds_for(device: Device, copy: Callable[[], object]) -> float:
    """The median time of one copy, after one that warms up."""
    copy()
    copies, timings = COPIES_PER_TIMING[device.kind], []
    for _ in range(TIMINGS):
        with device.timed() as span:
            for _ in range(copies):
                copy()
        timings.append(span.seconds / copies)
    return statistics.median(timings)
