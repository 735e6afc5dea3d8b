"""What the ranks of a run do together. Each calls these in the same order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


class Team:
    """This one is a single process."""

    rank, size = 0, 1
    node: Sequence[int] = (0,)  # the ranks on this machine
    sharers = 1  # those of them that run on this rank's cores
    waited = 0.0  # seconds

    @property
    def leads(self) -> bool:
        """The first rank keeps the run's folder and speaks for all."""
        return self.rank == 0

    @property
    def writers(self) -> "Team":
        """The same ranks, for the thread that writes files."""
        return self

    def swap(self, items: dict[int, Any], sources: Sequence[int]) -> list[Any]:
        """Send an item to each of some ranks, and return those that the `sources` have sent here."""
        return [items[source] for source in sources]

    def exchange(self, items: dict[int, Any]) -> dict[int, Any]:
        """The same where no rank knows who sends to it. The items that come are by their senders."""
        return items

    def gather(self, item: Item) -> list[Item]:
        """Each rank's, on the first. The others get none."""
        return self.swap({0: item}, range(self.size * self.leads))

    def broadcast(self, item: Item) -> Item:
        """The first rank's."""
        return item

    def allgather(self, item: Item) -> list[Item]:
        return self.broadcast(self.gather(item))

    def barrier(self) -> None:
        self.allgather(None)

    def any(self, condition: bool) -> bool:
        return any(self.allgather(condition))

    def once_per_node(self, build: Callable[[], Item]) -> Item:
        """Something that all ranks would build alike. Those of a node share the memory of its large arrays."""
        return build()

    @contextmanager
    def first_of_node(self) -> Iterator[None]:
        """The other ranks of each node enter the block when its first has left."""
        if self.rank != self.node[0]:
            self.barrier()
        yield
        if self.rank == self.node[0]:
            self.barrier()

    def revoke(self, error: BaseException) -> None:
        """Tell the others that this rank will take no further part. Their next wait raises the error."""


ALONE = Team()
