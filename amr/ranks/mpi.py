"""A team on an MPI communicator.

No call blocks within MPI. A rank that waits also listens for word that another has failed, so none waits for ever.
"""

import ctypes
import os
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from amr.errors import AmrError, InputError, RunError
from amr.ranks.gpus import choose_gpu
from amr.ranks.node import built_once
from amr.ranks.team import Item, Team

EAGER_SECONDS, NAP = 0.05, 5e-4  # a wait spins for so long, and then sleeps between looks
LONGEST_MESSAGE = 2**30  # bytes, since counts have 32 bits before MPI 4
ABANDONED: list[Any] = []  # requests that a failure has left unfinished, whose memory MPI may still use

Message = tuple[int, int, int]  # the other rank, and the address and number of its bytes


class Alarm:
    """Word of a failure, which the threads of a rank share."""

    def __init__(self, communicator: Any) -> None:
        self.communicator = communicator
        self.error: BaseException | None = None

    def sound(self, error: BaseException) -> None:
        if self.error is None:
            self.error, rank = error, self.communicator.rank
            others = (other for other in range(self.communicator.size) if other != rank)
            ABANDONED.extend(self.communicator.isend(portable(error, rank), other) for other in others)

    def heed(self) -> None:
        if self.error is None and (message := self.communicator.improbe()):
            self.error = message.recv()
        if self.error is not None:
            raise self.error


def portable(error: BaseException, rank: int) -> AmrError:
    if isinstance(error, AmrError):
        return (InputError if isinstance(error, InputError) else RunError)(str(error))
    return RunError(f"{type(error).__name__} on rank {rank}: {error}")


class MpiTeam(Team):
    def __init__(self, communicator: Any, alarm: Alarm, eager_seconds: float = EAGER_SECONDS) -> None:
        self.communicator, self.alarm, self.eager_seconds = communicator, alarm, eager_seconds
        self.rank, self.size = communicator.rank, communicator.size
        self.beside: Team = self

    @property
    def writers(self) -> Team:
        return self.beside

    def revoke(self, error: BaseException) -> None:
        self.alarm.sound(error)

    def wait(self, requests: list[Any], *memory: Any) -> None:
        began = time.perf_counter()
        try:
            while self.alarm.error or not MPI.Request.Testall(requests):
                if self.alarm.error or time.perf_counter() - began > self.eager_seconds:
                    self.alarm.heed()
                    time.sleep(NAP)
                else:
                    os.sched_yield()  # to a rank on the same core, if there is one
        except BaseException:
            ABANDONED.append((requests, memory))
            raise
        self.waited += time.perf_counter() - began

    def post(self, sends: Sequence[Message], receives: Sequence[Message]) -> list[Any]:
        """Start some messages, whose memory may be a GPU's if `knows_cuda`."""
        requests, began = [], time.perf_counter()
        for start, messages in ((self.communicator.Irecv, receives), (self.communicator.Isend, sends)):
            for other, address, size in messages:
                for first in range(0, size, LONGEST_MESSAGE):
                    piece = MPI.buffer.fromaddress(address + first, min(size - first, LONGEST_MESSAGE))
                    requests.append(start([piece, MPI.BYTE], other))
        self.waited += time.perf_counter() - began
        return requests

    def transfer(self, sent: dict[int, NDArray[Any]], received: dict[int, NDArray[Any]]) -> None:
        """Contiguous arrays, by the other rank."""
        messages = ([(rank, a.ctypes.data, a.nbytes) for rank, a in arrays.items()] for arrays in (sent, received))
        self.wait(self.post(*messages), sent, received)

    def swap(self, items: dict[int, Any], sources: Sequence[int]) -> list[Any]:
        sent = {rank: pickled(item) for rank, item in items.items()}
        sizes = {rank: np.zeros(1, "i8") for rank in sources}
        self.transfer({rank: np.array([data.size], "i8") for rank, data in sent.items()}, sizes)
        received = {rank: np.empty(size[0], "u1") for rank, size in sizes.items()}
        self.transfer(sent, received)
        return [pickle.loads(data.data) for data in received.values()]

    def exchange(self, items: dict[int, Any]) -> dict[int, Any]:
        sources = np.flatnonzero(self.transpose(np.isin(np.arange(self.size), list(items)).astype("i4"))).tolist()
        return dict(zip(sources, self.swap(items, sources), strict=True))

    def broadcast(self, item: Item) -> Item:
        data = pickled(item if self.leads else None)
        size = np.array([data.size], "i8")
        self.wait([self.communicator.Ibcast(size)], size)
        data = data if self.leads else np.empty(size[0], "u1")
        self.wait([self.communicator.Ibcast(data)], data)
        return item if self.leads else pickle.loads(data.data)

    def once_per_node(self, build: Callable[[], Item]) -> Item:
        return built_once(self, build)

    def any(self, condition: bool) -> bool:
        return bool(self.stack(np.array([condition], "i8")).any())

    def stack(self, row: NDArray[Any]) -> NDArray[Any]:
        """Each rank's."""
        rows = np.empty((self.size, *row.shape), row.dtype)
        self.wait([self.communicator.Iallgather(row, rows)], row, rows)
        return rows

    def transpose(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Send a row to each rank, and return one from each."""
        found = np.empty_like(rows)
        self.wait([self.communicator.Ialltoall(rows, found)], rows, found)
        return found

    def unite(self, bits: NDArray[np.integer]) -> None:
        """Set those that are set on any rank."""
        self.wait([self.communicator.Iallreduce(MPI.IN_PLACE, bits, MPI.BOR)], bits)


def pickled(item: Any) -> NDArray[np.uint8]:
    return np.frombuffer(bytearray(pickle.dumps(item, pickle.HIGHEST_PROTOCOL)), "u1")


def knows_cuda() -> bool:
    """Whether this MPI reads a GPU's memory. Open MPI and MPICH answer by the same name."""
    with suppress(AttributeError, OSError):
        return bool(ctypes.CDLL(MPI.__file__).MPIX_Query_cuda_support())
    return False


@contextmanager
def joined(communicator: Any) -> Iterator[MpiTeam]:
    """All ranks leave the block together. If it raises on one, it does on all, with the first rank's message."""
    if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise InputError("This MPI does not allow MPI_THREAD_MULTIPLE, which writing files beside the solver needs.")
    copies = solving, writing, warning, parting = [communicator.Dup() for _ in range(4)]
    team = MpiTeam(solving, Alarm(warning))
    team.beside = MpiTeam(writing, team.alarm, eager_seconds=0)
    copies.append(node := communicator.Split_type(MPI.COMM_TYPE_SHARED))
    team.node = node.allgather(team.rank)
    cores = os.sched_getaffinity(0)
    team.sharers = sum(bool(cores & theirs) for theirs in node.allgather(cores))
    choose_gpu(node.rank)
    last = MpiTeam(parting, Alarm(parting.Dup()), eager_seconds=0)
    try:
        yield team
    except BaseException as error:
        team.revoke(error)
        first = next(filter(None, last.allgather(portable(error, team.rank))))
        first.is_echo = error.is_echo = not team.leads  # type: ignore[attr-defined]
        if team.leads or not isinstance(error, AmrError):
            raise
        raise first from error
    errors: list[AmrError | None] = last.allgather(None)
    if failures := [error for error in errors if error]:
        failures[0].is_echo = not team.leads
        raise failures[0]
    for copy in (*copies, last.alarm.communicator):
        copy.Free()
