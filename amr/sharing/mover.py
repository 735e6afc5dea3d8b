"""Two small kernels, the same for every case: one packs and unpacks boxes, and one reads and sets the block table."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Buffer, Device, Kernel, Record, Table, Traced, Worker, Workspace, array_at, record, width
from amr.mesh.indexing import divide
from amr.mesh.pool import Integers, Pool
from solvers.types import Int, Static

# The orders are a head, the addresses of the buffers, and the pieces.
HEAD = record("i8", "count", "way", "mailbox", "pieces")
PIECE = record("i8", "buffer", "count", "itemsize", "first", "x", "y", "z", "stride_y", "stride_z", "at")
COLUMNS = record("i4", "count", "writes", "first", "width", "pitch")  # then the slots, and then their values
WORDS = {1: "u1", 4: "i4", 8: "i8"}


class Way(IntEnum):
    PACK = 0
    UNPACK = 1
    PACK_CHANGES = 2  # the bits that differ from what has been unpacked
    UNPACK_CHANGES = 3


KINDS = tuple((size, int(way)) for size in WORDS for way in Way)


class Mover(Traced):
    def __init__(self, worker: Worker, arrays: Any) -> None:
        self.worker, self.head, self.addresses = worker, Record(arrays.orders, HEAD), arrays.orders.part(width(HEAD))
        self.pieces = Table(arrays.orders.part(ti.cast(self.head.pieces, ti.i32)), PIECE)

    @ti.func
    def run(self) -> None:
        worker = self.worker
        for n in range((ti.i32(self.head.count) - worker.number + worker.count - 1) // worker.count):
            piece = self.pieces[n * worker.count + worker.number]
            for size, way in ti.static(KINDS):
                if (piece.itemsize == size) & (self.head.way == way):
                    for buffer in range(ti.i32(piece.count)):
                        self.move(piece, buffer, size, way)

    @ti.func
    def move(self, piece: Static, buffer: Int, size: Static, way: Static) -> None:
        x, y, z = ti.i32(piece.x), ti.i32(piece.y), ti.i32(piece.z)
        stride_y, stride_z = ti.i32(piece.stride_y), ti.i32(piece.stride_z)
        stored = array_at(self.addresses[ti.i32(piece.buffer) + buffer] + piece.first * size, WORDS[size])
        packed = array_at(self.head.mailbox + piece.at + buffer * x * y * z * size, WORDS[size])
        if ti.static(self.worker.parallel):
            for turn in range(self.worker.turns(x * y * z)):
                line, i = divide(self.worker.item(turn), x)
                k, j = divide(line, y)
                self.pass_on(stored.part(i + j * stride_y + k * stride_z), packed.part(self.worker.item(turn)), way)
        else:
            for k in range(z):
                for j in range(y):
                    for i in range(x):
                        self.pass_on(
                            stored.part(i + j * stride_y + k * stride_z), packed.part(i + (j + k * y) * x), way
                        )

    @ti.func
    def pass_on(self, stored: Static, packed: Static, way: Static) -> None:
        """No two tasks of a phase write one value, so at most one rank has changed it."""
        if ti.static(way == Way.PACK):
            packed[0] = stored[0]
        elif ti.static(way == Way.UNPACK):
            stored[0] = packed[0]
        elif ti.static(way == Way.PACK_CHANGES):
            packed[0] = packed[0] ^ stored[0]
        elif packed[0] != 0:
            stored[0] = stored[0] ^ packed[0]


@ti.func
def move_columns(worker: Static, arrays: Static) -> None:
    head, slots = Record(arrays.orders, COLUMNS), arrays.orders.part(width(COLUMNS))
    lanes, count = worker.count * worker.threads, head.count * head.width
    first = worker.number * worker.threads + worker.lane
    for turn in range((count - first + lanes - 1) // lanes):
        row, column = divide(first + turn * lanes, head.width)
        here, there = slots[row] * head.pitch + head.first + column, head.count + first + turn * lanes
        if head.writes:
            arrays.blocks[here] = slots[there]
        else:
            slots[there] = arrays.blocks[here]


class OrderedKernel:
    """One that is told what to do by an array."""

    def __init__(self, device: Device, name: str, body: Callable[[Worker, Any], None], dtype: str) -> None:
        self.device, self.orders = device, Buffer(device, dtype, 1024)
        if name not in device.kernels:
            device.kernels[name] = Kernel(device, body, np.dtype("f8"), Workspace(), name)
        self.kernel = device.kernels[name]

    def launch(self, workers: int, orders: Integers, **buffers: Buffer) -> None:
        if self.orders.length < len(orders):
            self.orders = Buffer(self.device, self.orders.dtype, 2 * len(orders))
        self.orders.write(orders)
        self.kernel.launch(workers, {"orders": self.orders, **buffers})


def mover(device: Device) -> OrderedKernel:
    return OrderedKernel(device, "move boxes", lambda *given: Mover(*given).run(), "i8")


class Columns:
    """Members of the block table that follow one another, for some slots."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.kernel = pool, OrderedKernel(pool.device, "move columns", move_columns, "i4")

    def read(self, slots: Integers, member: str, count: int = 1) -> Integers:
        length = self.move(slots, member, np.zeros((len(slots), count), "i4"), writes=False)
        return self.kernel.orders.read(length)[length - len(slots) * count :].reshape(-1, count)

    def write(self, slots: Integers, member: str, values: Integers) -> None:
        self.move(slots, member, values, writes=True)

    def move(self, slots: Integers, member: str, values: Integers, writes: bool) -> int:
        layout: Any = self.pool.layout.block_record
        head = [len(slots), writes, layout.fields[member][1] // 4, values.shape[1], layout.itemsize // 4]
        orders = np.concatenate([head, slots, values.ravel()], dtype="i4")
        workers = min(values.size // 256 + 1, self.kernel.kernel.workers) if self.pool.device.card else 1
        self.kernel.launch(workers, orders, blocks=self.pool.buffers["blocks"])
        return len(orders)
