"""What a map's file is to hold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from amr.analysis.maps.pixels import Pixels
from amr.analysis.snapshot import Snapshot
from amr.analysis.units import NUMBER, Unit
from amr.analysis.water import has_terrain, wet_depth
from amr.storage.tree import SOLID


@dataclass(frozen=True)
class MapJob:
    latest: Snapshot  # which names the run, its units and its projection
    states: Callable[[], Iterable[Snapshot]]  # in order of time, each opened and checked when its turn comes
    pixels: Pixels
    fields: Sequence[str]
    min_depth: float | None
    all_times: bool

    def unit(self, field: str) -> Unit:
        if field == SOLID and self.latest.tree.grid.has_solid:
            return NUMBER
        return self.latest.unit_labels(infer=True).field(field)

    @property
    def tags(self) -> dict[str, float]:
        """The depth that water must exceed to show."""
        return {"min_depth": wet_depth(self.latest.case, self.min_depth)} if has_terrain(self.latest) else {}
