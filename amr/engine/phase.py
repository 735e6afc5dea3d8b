"""A phase: work on some blocks that all workers share, and that ends before the next begins.

Its tasks run in any order and at once. So none may read what another writes, or change `control`, `clock` or `tree`.
"""

from enum import Enum
from typing import Any, ClassVar

import taichi as ti

from amr.device import Traced
from amr.engine.state import KernelState
from solvers.types import Bool, Int, Static

Reads = Enum(
    "Reads",
    [
        "LIST",  # nothing is made ready: a task gets a stretch of the list of blocks
        "LINKS",  # its blocks are gathered into `batch`, with their links and their neighbours' pages
        "HALO",  # and their halos are filled where they lie on a coarser level or outside the domain
        "PARENT",  # or their own cells are filled, from the coarser level
    ],
)


class Phase(Traced):
    """A subclass gives `choose` and `run`, and takes its place in `amr.engine.schedule.SCHEDULE`."""

    reads: ClassVar[Reads] = Reads.LINKS
    purpose: ClassVar[str] = "other"  # under which a profile counts its time
    overlaps: ClassVar[bool] = False  # whether it has a `visit`

    def __init__(self, state: KernelState, number: int) -> None:
        self.state, self.number = state, number
        self.mesh, self.batch, self.layout, self.worker = state.mesh, state.batch, state.mesh.layout, state.mesh.worker
        self.control, self.clock, self.tree = state.control, state.clock, state.mesh.tree

    def choose(self) -> None:
        """Say what to work on, by `on_levels` or `on_items`. With nothing, the phase is skipped."""
        self.on_levels(0, self.tree.max_level + 1)

    def wanted(self) -> Any:
        """The flags that a block of the batch must have to be listed in `batch.chosen`."""
        return 0

    def sift(self, count: Int) -> None:
        """Change the flags of the batch's first entries, before they are chosen. It must end with a barrier."""

    def visit(self, blocks: Static) -> None:
        """Work on a list of chosen blocks, before `run`: first on those whose halos need no filling, then the rest."""

    def run(self, share: Static) -> None:
        """Do one task. Its `share.count` blocks are the batch's first entries, or the list's from `share.first` on."""

    def is_current(self) -> Bool:
        return self.control.phase == self.number

    def is_due(self) -> Bool:
        """Whether `run` is called in the present task. A phase may also ride on the end of an earlier one's."""
        return self.is_current()

    @ti.func
    def on_levels(self, level: Int, end: Int) -> None:
        """The blocks from `level` up to, but without, level `end`."""
        first = self.tree.start[level]
        self.on_items(first, self.tree.start[end] - first, False)

    @ti.func
    def on_items(self, first: Int, count: Int, fresh: Bool) -> None:
        """A stretch of the list of all blocks, or of those that the last sweep made."""
        self.control.first, self.control.count, self.control.fresh = first, count, ti.i32(fresh)
