"""What one file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from amr.storage.tree import Integers, Reals, Tree

Kind = Literal["snapshot", "checkpoint"]


@dataclass(frozen=True, eq=False)
class Frame:
    """The state of a run at one time: primitive fields in a snapshot, conserved ones in a checkpoint."""

    kind: Kind
    time: float
    step: int
    tree: Tree
    fields: Mapping[str, Reals] = field(repr=False)  # each (block, z, y, x), in the tree's order
    case: str = field(repr=False)  # TOML, with defaults filled in
    resume: Mapping[str, int | float] = field(default_factory=dict)  # what a checkpoint needs to continue
    rows: Integers | None = None  # those of the tree that the fields hold, in order, if ranks share the frame

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a whole field."""
        return len(self.tree), *self.tree.grid.block_shape

    def held(self) -> Integers:
        return np.arange(len(self.tree)) if self.rows is None else self.rows
