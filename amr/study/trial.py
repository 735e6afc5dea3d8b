"""One run of a case with no files, and what it cost."""

import gc
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from amr.analysis import Snapshot
from amr.analysis.compare import diff
from amr.case import Case
from amr.errors import InputError, RunError
from amr.ranks import ALONE, Team
from amr.simulation.stepper import LAST_STEP, Stepper
from amr.storage import Frame
from amr.storage.tree import SOLID


class Trial:
    """Compiles and sets up a case. Until `run` is called, the engine may be told to work in another way."""

    def __init__(self, case: Case, team: Team = ALONE) -> None:
        gc.collect()  # an earlier trial's pool may be most of the device's memory
        self.case, self.stepper = case, Stepper(case, team=team)
        self.logs = [self.stepper.engine.take_log()]

    def run(self) -> "Trial":
        """Take the very steps that `amr run` takes."""
        stepper, time = self.stepper, self.case.time
        last = LAST_STEP if time.max_steps is None else time.max_steps
        while not stepper.has_reached(time.end) and stepper.step < last:
            stepper.aim(stepper.next_snapshot_time(), math.inf, last)
            self.logs += [launch.log for launch in stepper.launches() if len(launch.log)]
        return self

    @property
    def seconds(self) -> float:
        """Of the main loop, with regridding and without compiling or setting up."""
        return self.stepper.loop_seconds

    @property
    def updates(self) -> int:
        return self.stepper.counts["leaf_cell_updates"]

    def blocks(self) -> list[list[float]]:
        """A row per root step: the time, then the blocks on each level, parents included."""
        logbook = self.stepper.books.logbook
        names = ["time", *(f"blocks_{level}" for level in range(self.case.mesh.max_level + 1))]
        columns = [logbook.history_columns.index(name) for name in names]
        return [[row[column] for column in columns] for row in logbook.history(np.concatenate(self.logs))]

    def peak_blocks(self) -> int:
        return int(max(sum(row[1:]) for row in self.blocks()))

    def peak_bytes(self) -> int:
        """The device memory for the most blocks that any root step ended with, without spare slots.

        Of ranks, the most that one has taken.
        """
        pool, team = self.stepper.engine.pool, self.stepper.team
        return pool.bytes_for(self.peak_blocks() if team.size == 1 else max(team.allgather(pool.berths)))

    def state(self, field: str) -> Frame:
        """The present state with one field and any solid, since all of a fine reference can fill the host's memory."""
        try:
            frame, copy = self.stepper.capture("snapshot")
            try:
                copy.wait()
                kept = (field, *[SOLID] * frame.tree.grid.has_solid)
                every = self.stepper.team.allgather((frame.held(), {name: frame.fields[name] for name in kept}))
                fields = {name: np.empty_like(frame.fields[name], shape=frame.shape) for name in kept}
                for (rows, theirs), name in product(every, kept):
                    fields[name][rows] = theirs[name]
                return replace(frame, fields=fields, rows=None)
            finally:
                copy.release()
        except MemoryError as reason:
            raise RunError(f"A copy of the state does not fit in {str(reason) or 'memory'}.") from None


def require_steps(case: Case) -> None:
    if case.time.end == 0 or case.time.max_steps == 0:
        key = "time.end" if case.time.end == 0 else "time.max_steps"
        raise InputError(f"{case.name}: {key} is 0, so there is no step to measure. Raise it.")


def l1_difference(a: Snapshot, b: Snapshot, field: str) -> float:
    """The mean of |a - b| over the volume, as `amr diff` gives it."""
    return diff(a, b, [field])[field]["l1"]


@dataclass(frozen=True)
class Timing:
    """The seconds of the repeats of one run."""

    repeats: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.repeats)

    @property
    def spread(self) -> float | None:
        """The slowest less the fastest, as a share of the median. One run has none."""
        return (max(self.repeats) - min(self.repeats)) / self.median if len(self.repeats) > 1 else None
