"""Making the records on which the schedule branches the same on every rank. They hold integers, so no order matters."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from amr.device import Buffer, Mirror
from amr.ranks.mpi import MpiTeam

COUNTED = ("marked", "broken")  # of the monitor's members. The rest are maxima, but for those that follow
FIRST_BROKEN = ("level", "cell", "values")


@cache
def among(record: np.dtype, *members: str) -> np.ndarray:
    """Which of a record's integers those are."""
    flags = np.zeros(1, record)
    for member in members:
        flags[member] = 1
    return flags.view("i4") > 0


class Tally:
    """Made before a phase, in which tasks add to some buffers and raise others."""

    def __init__(self, team: MpiTeam, monitor: Mirror, counts: Sequence[Buffer], maxima: Sequence[Buffer]) -> None:
        self.team, self.monitor, self.buffers = team, monitor, [monitor, *counts, *maxima]
        self.before, self.was_broken = self.read(), monitor["broken"]
        self.counted = np.concatenate(
            [
                among(monitor.dtype, *COUNTED),
                *(np.full(len(one), n < len(counts)) for n, one in enumerate(self.before[1:])),
            ]
        )

    def read(self) -> list[np.ndarray]:
        self.monitor.pull()
        return [self.monitor.copy.view("i4"), *(buffer.read() for buffer in self.buffers[1:])]

    def settle(self, flag: bool) -> bool:
        """After the phase. Also returns whether any rank has raised a flag."""
        before, own = np.concatenate(self.before), np.concatenate([*self.read(), [flag]], dtype="i8")
        every = self.team.stack(own)
        common = np.where(self.counted, before + (every[:, :-1] - before).sum(axis=0), every[:, :-1].max(axis=0))
        monitors = every[:, : len(self.before[0])]
        if len(witnesses := np.flatnonzero(monitors[:, among(self.monitor.dtype, "broken")] > self.was_broken)):
            described = np.flatnonzero(among(self.monitor.dtype, *FIRST_BROKEN))
            common[described] = monitors[witnesses[0], described]
        if not np.array_equal(common, own[:-1]):
            record, *others = np.split(common, np.cumsum([len(one) for one in self.before])[:-1])
            self.monitor.copy = record.astype("i4").view(self.monitor.dtype)
            self.monitor.push()
            for buffer, values in zip(self.buffers[1:], others, strict=True):
                buffer.write(values)
        return bool(every[:, -1].any())
