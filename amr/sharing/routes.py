"""A relation as messages: each rank tells the holders which boxes it wants, once for as long as the mesh stays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amr.mesh.pool import Integers
from amr.ranks.mpi import MpiTeam
from amr.sharing.forest import NONE
from amr.sharing.pool import SharedPool
from amr.sharing.relations import Relation, Wants


class SharedMemoryError(MemoryError):
    """One rank has no room for more blocks. All raise this together."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """One rank's end of a route, sorted by the other rank."""

    peers: Integers
    slots: Integers
    low: Integers  # (n, 3)
    size: Integers
    pieces: dict[Any, Integers] = field(default_factory=dict)  # the mover's orders for each part


@dataclass(frozen=True, eq=False)
class Route:
    borrowed: Boxes
    lent: Boxes
    readers: Integers
    ghosts: Integers  # which keep their berths while it lasts
    is_idle: bool  # on all ranks


class Routes:
    def __init__(self, team: MpiTeam, pool: SharedPool) -> None:
        self.team, self.pool = team, pool
        self.known: dict[tuple[Any, ...], Route] = {}

    def get(self, relation: Relation, level: int, *options: Any, housed: bool = True) -> Route:
        """Only a route for values that lie in berths is `housed`."""
        key = relation, level, housed, *options
        if key not in self.known:
            wants = relation.wants(self.pool.forest, level, *options)
            self.known[key] = self.lay(wants, level + relation.source, wants.slots if housed else NONE)
        return self.known[key]

    def lay(self, wants: Wants, level: int, ghosts: Integers) -> Route:
        """To blocks of a level. Raises SharedMemoryError if a rank has no berths for its ghosts."""
        forest, team, shortage = self.pool.forest, self.team, ""
        try:
            self.pool.house(ghosts)
        except MemoryError as reason:
            shortage = str(reason)
        holders = forest.owner[wants.slots] if wants.holders is None else wants.holders
        order, axes = np.argsort(holders, kind="stable"), wants.low.shape[1]
        asked = np.tile(np.array([0, 0, 0, 0, 1, 1, 1], "i4"), (len(order), 1))
        asked[:, 0], asked[:, 1 : 1 + axes] = forest.place[wants.slots[order]], wants.low[order]
        asked[:, 4 : 4 + axes] = (wants.high - wants.low)[order]
        counts = np.bincount(holders, minlength=team.size)
        heard = team.transpose(np.column_stack(np.broadcast_arrays(counts, len(order), bool(shortage))))
        if heard[:, 2].any():
            raise SharedMemoryError(max(team.allgather(shortage)))
        given = np.empty((heard[:, 0].sum(), 7), "i4")
        team.transfer(by_rank(asked, counts), by_rank(given, heard[:, 0]))
        borrowed = Boxes(holders[order], wants.slots[order], asked[:, 1:4], asked[:, 4:])
        peers = np.arange(team.size).repeat(heard[:, 0])
        lent = Boxes(peers, forest.levels[level][given[:, 0]], given[:, 1:4], given[:, 4:])
        return Route(borrowed, lent, wants.readers, ghosts, not heard[:, 1].any())

    def forget(self, level: int | None = None) -> None:
        """Those that rest on a level, or all."""
        self.known = {
            key: route
            for key, route in self.known.items()
            if level is not None and level - key[1] not in key[0].rests_on
        }

    def evict(self) -> None:
        """The ghosts that no route needs."""
        self.pool.evict(route.ghosts for route in self.known.values())


def by_rank(rows: Integers, counts: Integers) -> dict[int, Integers]:
    ends = np.cumsum(counts)
    return {rank: rows[ends[rank] - counts[rank] : ends[rank]] for rank in np.flatnonzero(counts).tolist()}
