"""How many workers share one of a card's multiprocessors."""

from dataclasses import dataclass

import numpy as np

from amr.device.cuda import Card
from amr.device.worker import STATIC_BYTES, Workspace

MOST_THREADS = 320  # of a worker. Two share a multiprocessor, so more would lose registers
MOST_REGISTERS = 255  # of a lane
TAICHIS_REGISTERS = 128  # about what its own launches end up with, in a small worker
DRIVERS_SHARED_BYTES = 1024  # for each worker
MOST_RESIDENTS = 16  # on any card


@dataclass(frozen=True)
class Occupancy:
    card: Card | None  # a CPU's core runs one worker, of any size
    real: np.dtype
    direct: bool  # whether the kernel is launched without Taichi, which gives it no dynamic shared memory

    @property
    def threads(self) -> int:
        """The most that a worker with several groups of lanes should have."""
        return MOST_THREADS if self.card else 1

    def wanted(self, space: Workspace) -> int:
        """As many as the registers allow."""
        if not self.card:
            return 1
        registers = min(space.registers, MOST_REGISTERS) if self.direct else TAICHIS_REGISTERS
        lanes = min(self.card.threads, self.card.registers // registers)
        return max(1 if self.direct else 2, min(lanes // space.threads, MOST_RESIDENTS))

    def residents(self, space: Workspace) -> int:
        """As many of those as the shared memory holds, which may be none."""
        if not self.card:
            return 1
        size = space.shared_bytes(self.real)
        most = self.card.worker_bytes if self.direct else STATIC_BYTES
        if size > most or size - space.dynamic_bytes(self.real) > STATIC_BYTES:
            return 0
        return max(1, min(self.wanted(space), self.card.shared_bytes // (size + DRIVERS_SHARED_BYTES)))
