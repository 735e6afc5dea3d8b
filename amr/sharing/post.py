"""Exchanges. Each packs all that one phase needs in one launch, and sends one message to each rank that wants any."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from amr.device import Buffer, Mailbox, width
from amr.device.views import scalar_type
from amr.mesh.pool import Integers
from amr.ranks.mpi import Message, MpiTeam, knows_cuda
from amr.sharing.mover import HEAD, PIECE, Way, mover
from amr.sharing.parts import Part
from amr.sharing.pool import SharedPool
from amr.sharing.routes import Boxes, Route

Cargo = Sequence[tuple[Route, Part]]
REMEMBERED = 64
PIECES_PER_THREAD = 256  # on a CPU, at least


@dataclass(frozen=True)
class Bundle:
    """What one end of an exchange packs or unpacks."""

    pieces: Integers  # rows of `PIECE`
    spans: list[Message]  # each from the start of the mailbox
    size: int
    mailbox: Mailbox

    def messages(self) -> list[Message]:
        return [(rank, self.mailbox.address + start, size) for rank, start, size in self.spans]


class Post:
    def __init__(
        self, team: MpiTeam, pool: SharedPool, buffers: Callable[[], Mapping[str, Buffer]], cores: int
    ) -> None:
        self.team, self.pool, self.device, self.buffers, self.cores = team, pool, pool.device, buffers, cores
        self.mover, self.is_direct = mover(self.device), self.device.has_own_memory and knows_cuda()
        self.lending, self.borrowing = (Mailbox(self.device, self.is_direct) for _ in range(2))
        self.remembered: dict[Any, tuple[Bundle, Bundle]] = {}
        self.seconds, self.sent_bytes, self.exchanges = 0.0, 0, 0  # spent on packing and unpacking

    def fetch(self, cargo: Cargo, meanwhile: Callable[[], None] | None = None) -> None:
        """Copy from the holders to the ghosts."""
        self.exchange(cargo, Way.PACK, Way.UNPACK, False, meanwhile)

    def send_back(self, cargo: Cargo) -> None:
        self.exchange(cargo, Way.PACK, Way.UNPACK, True)

    def send_changes(self, cargo: Cargo) -> None:
        """Of the ghosts, since the last exchange, which must have fetched the same cargo."""
        self.exchange(cargo, Way.PACK_CHANGES, Way.UNPACK_CHANGES, True)

    def exchange(
        self, cargo: Cargo, packing: Way, unpacking: Way, back: bool, meanwhile: Callable[[], None] | None = None
    ) -> None:
        if not (cargo := [(route, part) for route, part in cargo if not route.is_idle]):
            return
        with self.timed():
            buffers = self.buffers()
            lent, borrowed = self.bundles(tuple(cargo), buffers)
            outgoing, incoming = (borrowed, lent) if back else (lent, borrowed)
            self.move(outgoing, packing, buffers)
            outgoing.mailbox.close(outgoing.size)
        if meanwhile and self.device.runs_beside_host:
            meanwhile()
        with self.timed():
            outgoing.mailbox.wait()
        requests = self.team.post(outgoing.messages(), incoming.messages())
        if meanwhile and not self.device.runs_beside_host:
            meanwhile()
        self.team.wait(requests, self)
        incoming.mailbox.open(incoming.size)
        self.device.finish()
        with self.timed():
            incoming.mailbox.wait()
            self.move(incoming, unpacking, buffers)
            self.device.finish()
        self.sent_bytes, self.exchanges = self.sent_bytes + outgoing.size, self.exchanges + 1

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began

    def bundles(self, cargo: tuple[tuple[Route, Part], ...], buffers: Mapping[str, Buffer]) -> tuple[Bundle, Bundle]:
        """What this rank lends, and what it borrows. The latest are remembered."""
        both = self.remembered.pop(cargo, None) or (
            self.bundle([(route.lent, part) for route, part in cargo], buffers, self.lending),
            self.bundle([(route.borrowed, part) for route, part in cargo], buffers, self.borrowing),
        )
        self.remembered[cargo] = both
        if len(self.remembered) > REMEMBERED:
            del self.remembered[next(iter(self.remembered))]
        return both

    def bundle(self, ends: Sequence[tuple[Boxes, Part]], buffers: Mapping[str, Buffer], mailbox: Mailbox) -> Bundle:
        peers = np.concatenate([boxes.peers for boxes, _ in ends])
        order = np.argsort(peers, kind="stable")
        pieces = np.concatenate([self.pieces(boxes, part, buffers) for boxes, part in ends])[order]
        sizes = pieces[:, -1].copy()
        pieces[:, -1] = np.cumsum(sizes) - sizes
        sizes = np.bincount(peers[order], sizes).astype(int)
        ranks, starts = np.flatnonzero(sizes), np.cumsum(sizes) - sizes
        mailbox.reserve(size := int(sizes.sum()))
        spans = zip(ranks.tolist(), starts[ranks].tolist(), sizes[ranks].tolist(), strict=True)
        return Bundle(pieces, list(spans), size, mailbox)

    def pieces(self, boxes: Boxes, part: Part, buffers: Mapping[str, Buffer]) -> Integers:
        """With the bytes that each takes as their last column."""
        if part not in boxes.pieces:
            rows = (self.pool.forest.berth[boxes.slots] if part.housed else boxes.slots).astype(int)
            itemsize, pieces = (
                scalar_type(buffers[part.buffer].dtype).itemsize,
                np.empty((len(rows), width(PIECE)), int),
            )
            pieces[:, :3], pieces[:, 7:9] = (list(buffers).index(part.buffer), part.count, itemsize), part.strides
            pieces[:, 3] = part.first + rows * part.pitch + (0 if part.length else boxes.low @ (1, *part.strides))
            pieces[:, 4:7] = (part.length, 1, 1) if part.length else boxes.size
            pieces[:, 9] = pieces[:, 4:7].prod(axis=1) * (part.count * itemsize) + 7 & -8
            boxes.pieces[part] = pieces
        return boxes.pieces[part]

    def move(self, bundle: Bundle, way: Way, buffers: Mapping[str, Buffer]) -> None:
        if count := len(bundle.pieces):
            head: list[Any] = [count, way, bundle.mailbox.buffer.address, width(HEAD) + len(buffers)]
            orders = np.concatenate([head + [buffer.address for buffer in buffers.values()], bundle.pieces.ravel()])
            threads = min(count // PIECES_PER_THREAD + 1, self.cores)
            self.mover.launch(min(count, self.mover.kernel.workers) if self.device.card else threads, orders)
