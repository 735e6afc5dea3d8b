"""Start-up, memory, kernels and streams: the only code that touches Taichi's internals or asks "CUDA or CPU?"."""

import solvers.environment  # noqa: F401  # first, since it imports Taichi
from amr.device.arithmetic import solver_arithmetic
from amr.device.budget import host_slots
from amr.device.fingerprint import fingerprint, obstacle
from amr.device.kernel import Kernel
from amr.device.lanes import LaneGroup
from amr.device.mailbox import Mailbox
from amr.device.memory import MAX_ELEMENTS, Buffer, Mirror
from amr.device.occupancy import Occupancy
from amr.device.runtime import Device, Span, start
from amr.device.staging import HostCopy, Stager
from amr.device.views import (
    Fields,
    Record,
    Segment,
    Table,
    Traced,
    array_at,
    array_of,
    chosen,
    evaluated,
    record,
    shape_of,
    width,
)
from amr.device.worker import Worker, Workspace, padded

__all__ = [
    "MAX_ELEMENTS",
    "Buffer",
    "Device",
    "Fields",
    "HostCopy",
    "Kernel",
    "LaneGroup",
    "Mailbox",
    "Mirror",
    "Occupancy",
    "Record",
    "Segment",
    "Span",
    "Stager",
    "Table",
    "Traced",
    "Worker",
    "Workspace",
    "array_at",
    "array_of",
    "chosen",
    "evaluated",
    "fingerprint",
    "host_slots",
    "obstacle",
    "padded",
    "record",
    "shape_of",
    "solver_arithmetic",
    "start",
    "width",
]
