"""What sharing the mesh has cost each rank."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from amr.ranks.mpi import MpiTeam
from amr.sharing.post import Post

NAMES = ("waiting_seconds", "packing_seconds", "sent_bytes", "exchanges")


class Costs:
    def __init__(self, team: MpiTeam, post: Post) -> None:
        self.team, self.post = team, post
        self.reset()

    def reset(self) -> None:
        self.totals, self.moved_blocks = np.zeros((self.team.size, len(NAMES))), 0
        self.latest = self.totals

    def readings(self) -> np.ndarray:
        return np.array([self.team.waited, self.post.seconds, self.post.sent_bytes, self.post.exchanges])

    @contextmanager
    def counted(self) -> Iterator[None]:
        """All ranks learn each one's costs within the block."""
        before = self.readings()
        yield
        self.latest = self.team.stack(self.readings() - before)
        self.totals = self.totals + self.latest

    def latest_waits(self) -> list[float]:
        return self.latest[:, 0].tolist()

    def figures(self) -> dict[str, Any]:
        """Since the loop began: means over the ranks, and each one's waits."""
        figures = dict(zip(NAMES, self.totals.mean(axis=0).tolist(), strict=True))
        figures |= {"waiting_seconds_by_rank": self.totals[:, 0].tolist(), "moved_blocks": self.moved_blocks}
        buffers = "device" if self.post.is_direct else "pinned" if self.post.device.card else "host"
        return figures | {"blocks_by_rank": self.post.pool.forest.loads().tolist(), "message_buffers": buffers}
