"""A worker: a CUDA thread block, or one CPU thread that plays every lane in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti
from taichi.lang import impl

from amr.device import intrinsics
from amr.device.intrinsics import DirectFields
from amr.device.views import Fields, Places, Record, Run, Traced, evaluated, record, width
from solvers.types import Int, Static

WARP = 32
LANE_MASK = 1023
SHARED_BYTES = 48 * 1024  # Taichi 1.7.4 crashes on more
RESERVED_BYTES = 1024  # of those, for what is kept near at hand
CACHE_LINE = 32  # in scalars, and enough to keep CPU workers off each other's lines


@dataclass(frozen=True)
class Workspace:
    """What each worker of a kernel needs."""

    lanes: int = 256
    reals: int = 1  # shared by its lanes
    notes: np.dtype = record("i4", "unused")  # shared integers  # noqa: RUF009
    private: int = 0  # reals that each lane keeps from one stage to the next
    teams: int = 1  # sets of lanes that work side by side, and meet at the same barriers

    @property
    def team_threads(self) -> int:
        return -(-self.lanes // WARP) * WARP

    @property
    def threads(self) -> int:
        return self.teams * self.team_threads

    def fits(self, real: np.dtype) -> bool:
        return self.reals * real.itemsize + self.notes.itemsize + RESERVED_BYTES <= SHARED_BYTES

    def host_sizes(self) -> tuple[int, int]:
        """The reals and integers that stand in for a CPU worker's shared memory and registers."""
        return self.reals + self.lanes * self.private + CACHE_LINE, width(self.notes) + CACHE_LINE


class Registers(Traced):
    """A vector of which each CUDA thread has its own, whichever lane is asked for."""

    def __init__(self, real: Any, fields: int) -> None:
        self.places = Places([impl.expr_init(ti.cast(0, real)) for _ in range(fields)])

    def __getitem__(self, lane: Any) -> Places:
        return self.places


class Worker(Traced):
    """Device code is written for lanes that share memory and meet at barriers. This class maps that to the device."""

    def __init__(self, space: Workspace, real: Any, thread: Any, count: Any, arrays: Any) -> None:
        """`arrays.starts` has the addresses of the fields, and then on the CPU that of the stand-ins' reals."""
        self.space, self.real, self.count = space, real, count
        self.parallel, self.itemsize = not hasattr(arrays, "worker_notes"), 8 if real == ti.f64 else 4
        if self.parallel:
            self.threads = space.threads
            self.lane = evaluated(ti.cast(ti.cast(thread, ti.u32) % ti.cast(self.threads, ti.u32), ti.i32))
            self.number = evaluated(ti.cast(ti.cast(thread, ti.u32) // ti.cast(self.threads, ti.u32), ti.i32))
            self.reals = Run(ti.simt.block.SharedArray((space.reals,), real))
            notes = Run(ti.simt.block.SharedArray((width(space.notes),), ti.i32))
        else:
            self.threads, self.lane, self.number = 1, 0, thread
            reals, integers = space.host_sizes()
            self.reals = Run(arrays.worker_reals.array, evaluated(thread * reals))
            notes = Run(arrays.worker_notes.array, evaluated(thread * integers))
        self.team, self.team_lane = 0, self.lane
        if space.teams > 1:
            self.team = evaluated(ti.cast(ti.cast(self.lane, ti.u32) // ti.cast(space.team_threads, ti.u32), ti.i32))
            self.team_lane = evaluated(self.lane - self.team * space.team_threads)
        self.notes = Record(notes, space.notes)
        self.starts = self.near_at_hand(ti.i64, arrays.starts.length)
        self.starts.store(arrays.starts.load())  # every lane writes the same, so none need wait
        self.claimed = 0
        # A CPU worker can be descheduled for long, and a turn of its spin loop is some hundred times shorter.
        self.preemptible = self.has_min_max = not self.parallel
        self.patience = 2**26 if self.parallel else 2**36

    def turns(self, count: Any) -> Any:
        """How many of `count` items fall to this lane. Loop over `range(turns(count))` and take `item(turn)`."""
        if not self.parallel:
            return count
        return ti.cast(ti.cast(count - self.lane + (self.threads - 1), ti.u32) // ti.cast(self.threads, ti.u32), ti.i32)

    def item(self, turn: Any) -> Any:
        return turn * self.threads + self.lane

    def private(self, fields: int) -> Any:
        """A vector for each lane, indexed by lane, that outlives a stage."""
        if self.parallel:
            return Registers(self.real, fields)
        start = self.space.reals + self.claimed * self.space.lanes
        self.claimed += fields
        assert self.claimed <= self.space.private
        return self.shared(start, fields, self.space.lanes)

    @ti.func
    def each_lane(self, stage: Static, job: Static, lanes: Static, turn: Static) -> None:
        """Run `stage(job, lane)` for the first so many lanes of each team whose job is active.

        Those from `turn` on may take other branches. On a CPU they get their own loop, so the rest skip the tests.
        """
        if ti.static(self.parallel):
            lane = intrinsics.applied("opaque", self.team_lane)
            if job.active & (ti.static(lanes >= self.space.team_threads) or lane < lanes):
                stage(job, lane & ti.static(LANE_MASK))
        else:
            for lane in range(turn):
                stage(job, lane)
            if ti.static(lanes > turn):
                for lane in range(turn, lanes):
                    stage(job, lane)

    def reciprocal(self, value: Any) -> Any:
        """1 / value, within an ulp. On CUDA it is NaN for zero and denormals, and has no slow path to branch to."""
        return intrinsics.applied(f"reciprocal_{self.real}", ti.cast(value, self.real)) if self.parallel else 1 / value

    def inverse_root(self, value: Any) -> Any:
        """Likewise 1 / sqrt(value)."""
        if self.parallel:
            return intrinsics.applied(f"inverse_root_{self.real}", ti.cast(value, self.real))
        return ti.rsqrt(value)

    def fields(self, count: int) -> DirectFields:
        """The first so many of the kernel's buffers `field_0`, `field_1`..."""
        return DirectFields([self.starts[n] for n in range(count)], self.real)

    def shared(self, start: int, fields: int, cells: int) -> Any:
        """Fields that follow one another in `reals`."""
        if self.parallel:
            return Fields.stacked(self.reals.part(start), fields, cells)
        first, size = self.starts[self.starts.length - 1], self.itemsize
        mine = evaluated(first + ti.cast(self.reals.start, ti.i64) * size)
        return DirectFields([mine + (start + field * cells) * size for field in range(fields)], self.real)

    def near_at_hand(self, dtype: Any, count: int) -> Run:
        """A few values that the lanes share and read often. A CPU keeps them where no store can seem to change them."""
        if self.parallel:
            return Run(ti.simt.block.SharedArray((count,), dtype), 0, count)
        return Run(Places([ti.cast(0, dtype)] * count).load(), 0, count)

    def barrier(self) -> None:
        """Wait for the worker's other lanes.

        LLVM copies a short basic block into both arms of a branch before it learns that the block holds a barrier,
        and a copied barrier hangs the GPU. The unused reads make the block too long to copy, and are removed later.
        """
        if self.parallel:
            for _ in range(12):
                discard(impl.call_internal("linear_thread_idx"))
            discard(ti.simt.block.sync())

    def fence(self) -> None:
        """Order this worker's loads and stores as other workers see them. A CPU's atomics do that by themselves."""
        if self.parallel:
            discard(ti.simt.grid.memfence())

    @ti.func
    def peek(self, counter: Static) -> Int:
        """Read a counter that other workers raise. A plain load would be hoisted out of a spin loop."""
        if ti.static(self.parallel):
            return ti.atomic_max(counter, 0)
        else:
            return ti.atomic_or(counter, 0)


def discard(value: Any) -> None:
    """Evaluate an expression for its effect."""
    impl.get_runtime().compiling_callable.ast_builder().insert_expr_stmt(value.ptr)
