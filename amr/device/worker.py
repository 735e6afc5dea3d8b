"""A worker: a CUDA thread block, or one CPU thread that plays every lane in turn."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti
from taichi.lang import impl
from taichi.lang.util import to_taichi_type

from amr.device import intrinsics
from amr.device.arrays import Array, Place
from amr.device.cuda import Card
from amr.device.views import Fields, Places, Record, Segment, Traced, evaluated, record, scalar_type, vector_of, width
from solvers.types import Int, Static

WARP = 32
AMPERE = 8  # the first generation of cards that copies in the background
STATIC_BYTES = 48 * 1024  # of shared memory. A kernel must ask for any more at its launch
SERIAL_NUMBERS = itertools.count(1)
CACHE_LINE = 32  # in scalars, and enough to keep CPU workers off each other's lines


@dataclass(frozen=True)
class Workspace:
    """What each worker of a kernel needs."""

    lanes: int = 256
    reals: int = 1  # shared by its lanes
    flags: int = 1  # integers, likewise
    notes: np.dtype = record("i4", "unused")  # shared integers that have names  # noqa: RUF009
    private: int = 0  # reals that the lanes keep from one stage to the next, where they have no registers
    groups: int = 1  # sets of lanes that work side by side, and meet at the same barriers
    at_hand: int = 1024  # bytes, at most, that are kept near at hand
    registers: int = 64  # with which a lane hardly spills

    @property
    def group_threads(self) -> int:
        return -(-self.lanes // WARP) * WARP

    @property
    def threads(self) -> int:
        return self.groups * self.group_threads

    def shared_bytes(self, real: np.dtype) -> int:
        return self.reals * real.itemsize + 4 * self.flags + self.notes.itemsize + self.at_hand

    def dynamic_bytes(self, real: np.dtype) -> int:
        return padded(self.reals) * real.itemsize if self.shared_bytes(real) > STATIC_BYTES else 0

    def host_sizes(self) -> tuple[int, int]:
        """The reals and integers that stand in for a CPU worker's shared memory and registers."""
        return self.reals + self.private + CACHE_LINE, self.flags + width(self.notes) + CACHE_LINE


class Registers(Traced):
    """A vector of which each CUDA thread has its own, whichever cell is asked for."""

    def __init__(self, real: Any, fields: int) -> None:
        self.places = Segment(vector_of([ti.cast(0, real)] * fields), 0, fields)

    def __getitem__(self, cell: Any) -> Any:
        return self.places


class Worker(Traced):
    """Device code is written for lanes that share memory and meet at barriers. This class maps that to the device."""

    def __init__(self, card: Card | None, space: Workspace, real: np.dtype, thread: Any, count: Any) -> None:
        self.space, self.real, self.count = space, to_taichi_type(real), count
        self.parallel, self.recent = card is not None, card is not None and card.generation >= AMPERE
        self.threads, self.lane, self.number = 1, 0, thread
        if self.parallel:
            intrinsics.call("inline_caller")
            self.threads, (self.number, self.lane) = space.threads, quotient_and_rest(thread, space.threads)
        self.group, self.group_lane = 0, self.lane
        if space.groups > 1:
            self.group, self.group_lane = quotient_and_rest(self.lane, space.group_threads)
        self.is_dynamic = space.dynamic_bytes(real) > 0
        self.claimed, self.epsilon = 0, float(np.finfo(real).eps)
        self.abreast = count if self.parallel else 1  # workers that share a cache, and so can share out neighbours
        self.unit = f"cuda {real.name}" if self.parallel else "cpu"  # what does its arithmetic
        self.preemptible = not self.parallel  # a CPU worker can be descheduled for long

    def attach(self, table: Segment, types: Mapping[str, np.dtype]) -> dict[str, Segment]:
        """Set up this worker's memory, and view the kernel's buffers, whose addresses are in a table."""
        addresses = self.near_at_hand(ti.i64, len(types))
        for n in range(len(types)):
            addresses[n] = table[n]
        self.barrier()
        arrays = {name: Array(addresses[n], dtype) for n, (name, dtype) in enumerate(types.items())}
        if self.parallel:
            reals = self.space.reals
            if self.is_dynamic:  # Taichi makes an array so by its size alone, and spoils that size for later kernels
                reals = max(reals, STATIC_BYTES // 4) + 4 * next(SERIAL_NUMBERS)
            self.reals = shared_array(self.real, reals)
            integers = shared_array(ti.i32, self.space.flags + width(self.space.notes))
        else:
            stand_ins = arrays.pop("worker_reals"), arrays.pop("worker_integers")
            for array, length in zip(stand_ins, self.space.host_sizes(), strict=True):
                array.address = evaluated(array.address + ti.cast(self.number, ti.i64) * (length * array.size))
                array.private = True
            self.reals, integers = map(Segment, stand_ins)
        self.flags, self.notes = Fields([integers]), Record(integers.part(self.space.flags), self.space.notes)
        return {name: Segment(array) for name, array in arrays.items()}

    def turns(self, count: Any) -> Any:
        """How many of `count` items fall to this lane. Loop over `range(turns(count))` and take `item(turn)`."""
        if not self.parallel:
            return count
        return ti.cast(ti.cast(count - self.lane + (self.threads - 1), ti.u32) // ti.cast(self.threads, ti.u32), ti.i32)

    def item(self, turn: Any) -> Any:
        return turn * self.threads + self.lane

    def private(self, fields: int, cells: int) -> Any:
        """A vector for each of so many cells, that outlives a stage. A lane may use only one cell's."""
        if self.parallel:
            return Registers(self.real, fields)
        start = self.space.reals + self.claimed
        self.claimed += fields * cells
        assert self.claimed <= self.space.private
        return self.shared(start, fields, cells)

    def afresh(self, value: Any) -> Any:
        """The same integer. On CUDA, nothing that follows from it is worked out earlier and held in a register."""
        return intrinsics.applied("opaque", value) if self.parallel else value

    def nanoseconds(self) -> Any:
        """A clock that all of a GPU's workers share. Cards before Hopper move it on a microsecond at a time."""
        return intrinsics.applied("nanoseconds", ti.cast(0, ti.i64))

    def reciprocal(self, value: Any) -> Any:
        """1 / value, within an ulp. On CUDA it is NaN for zero and denormals, and has no slow path to branch to."""
        return intrinsics.applied(f"reciprocal_{self.real}", ti.cast(value, self.real)) if self.parallel else 1 / value

    def inverse_root(self, value: Any) -> Any:
        """Likewise 1 / sqrt(value)."""
        if self.parallel:
            return intrinsics.applied(f"inverse_root_{self.real}", ti.cast(value, self.real))
        return ti.rsqrt(value)

    def rough_inverse_root(self, value: Any) -> Any:
        """The same to six digits."""
        if self.parallel and self.real == ti.f64:
            return intrinsics.applied("rough_inverse_root_f64", ti.cast(value, self.real))
        return self.inverse_root(value)

    def undefined(self) -> Any:
        """A real that a GPU's lane will never use."""
        return intrinsics.applied(f"undefined_{self.real}", ti.cast(0, self.real))

    def shared(self, start: int, fields: int, cells: int) -> Fields:
        """Fields in `reals`. A GPU's lane loads four float32 of a cell at once. Pairs of float64 gain nothing."""
        together = 4 if self.parallel and self.real == ti.f32 else 1
        return Fields.stacked(self.reals.part(start), fields, cells, together)

    def copy_in(self, source: Places, target: Places) -> None:
        """Start copying from a kernel's buffers to shared fields. This lane may read them after `await_copies`."""
        if not self.recent:
            target.store(source.load())
            return
        copies = [  # every address is read first, since no read can pass a copy
            (*run.array.locate(run.index(n)), shared.array.shared_array_proxy, evaluated(shared.index(at)))
            for (run, n), (shared, at) in zip(source.items, target.items, strict=True)
        ]
        for operands in copies:
            intrinsics.call(f"copy_{source.items[0][0].array.size}", *operands)

    def prefetch(self, places: Places) -> None:
        """Start bringing values into the cache."""
        name = "prefetch" if self.parallel else "prefetch_host"
        for run, n in places.items:
            intrinsics.applied(name, run.array.address + ti.cast(run.index(n), ti.i64) * run.array.size)

    def await_copies(self) -> None:
        if self.recent:
            intrinsics.call("await_copies")

    def room_for(self, run: Segment, layout: np.dtype) -> Segment:
        """Where this worker can keep a copy of a record. A CPU's caches do that, so there it is the record itself."""
        return self.near_at_hand(to_taichi_type(scalar_type(layout)), width(layout)) if self.parallel else run

    def near_at_hand(self, dtype: Any, count: int) -> Segment:
        """A few values that the lanes share and read often. A CPU keeps them where no store can seem to change them."""
        if self.parallel:
            return shared_array(dtype, count)
        return Segment(vector_of([ti.cast(0, dtype)] * count), 0, count)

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
        if self.recent:
            intrinsics.call("fence")
        elif self.parallel:
            discard(ti.simt.grid.memfence())

    def peek(self, counter: Place) -> Any:
        """Read a counter that other workers raise. A plain load would be hoisted out of a spin loop."""
        return counter.array.exchange("peek" if self.parallel else "or", counter.index)

    def acquire(self, counter: Place) -> Any:
        """Likewise, and see all that they wrote before they raised it."""
        if self.recent:
            return counter.array.exchange("acquire", counter.index)
        value = self.peek(counter)
        self.fence()
        return value

    def draw(self, counter: Place) -> Any:
        """Add one to a counter and return its old value. The lanes of a warp that come together share one atomic."""
        if not self.parallel:
            return counter.array.exchange("add", counter.index, 1)
        return draw_together(counter.array, counter.index, self.lane & WARP - 1)

    def arrive(self, counter: Place) -> Any:
        """Add one to a counter and return its old value, with a fence on each side."""
        if self.recent:
            return counter.array.exchange("arrive", counter.index, 1)
        self.fence()
        value = counter.array.exchange("add", counter.index, 1)
        self.fence()
        return value


@ti.func
def draw_together(array: Static, index: Int, lane: Int) -> Int:
    present, first = ti.simt.warp.active_mask(), 0
    leader = WARP - 1 - ti.math.clz(ti.i32(present))
    if lane == leader:
        first = array.exchange("add", index, ti.math.popcnt(present))
    before = ti.math.popcnt(present & (ti.u32(1) << ti.u32(lane)) - ti.u32(1))
    return ti.simt.warp.shfl_sync_i32(present, first, leader) + ti.i32(before)


def padded(count: int) -> int:
    """The room for so many values in shared memory, after which the next are aligned for the widest loads."""
    return -(-count // 4) * 4


def shared_array(dtype: Any, count: int) -> Segment:
    return Segment(ti.simt.block.SharedArray((padded(count),), dtype), 0, count)


def quotient_and_rest(n: Any, by: int) -> tuple[Any, Any]:
    quotient = evaluated(ti.cast(ti.cast(n, ti.u32) // ti.cast(by, ti.u32), ti.i32))
    return quotient, evaluated(ti.cast(ti.cast(n, ti.u32) % ti.cast(by, ti.u32), ti.i32))


def discard(value: Any) -> None:
    """Evaluate an expression for its effect."""
    impl.get_runtime().compiling_callable.ast_builder().insert_expr_stmt(value.ptr)
