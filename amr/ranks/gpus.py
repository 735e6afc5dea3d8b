"""Giving each rank of a node a GPU of its own."""

import os
from contextlib import suppress
from ctypes import CDLL, byref, c_uint


def visible_gpus() -> list[str]:
    """Without starting CUDA, which fixes them."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    count = c_uint()
    with suppress(OSError):
        management = CDLL("libnvidia-ml.so.1")
        management.nvmlInit_v2()
        management.nvmlDeviceGetCount_v2(byref(count))
        management.nvmlShutdown()
    return list(map(str, range(count.value)))


def choose_gpu(place: int) -> None:
    """Hide all but one of the node's GPUs. Ranks take them in turn."""
    if len(gpus := visible_gpus()) > 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[place % len(gpus)]
