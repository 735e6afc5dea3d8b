"""Water over land: where it is wet, and the relief of the rest."""

import numpy as np

from amr.analysis.blocks import Blocks
from amr.analysis.derived import dry_depth
from amr.analysis.region import Region, resample
from amr.analysis.snapshot import Snapshot
from amr.storage.tree import Reals

SURFACES = ("surface", "max_surface")
_LAND = np.array([0.87, 0.82, 0.71])


def has_terrain(snapshot: Snapshot) -> bool:
    return snapshot.equations.get("kind") == "shallow_water" and {"bed", "depth"} <= set(snapshot.fields)


def depth_field(snapshot: Snapshot, field: str) -> str:
    """The depth that says where a field means something: maps of maxima reach wherever the water has been."""
    whole_run = field.startswith("max_") or field == "arrival_time"
    return "max_depth" if whole_run and "max_depth" in snapshot.fields else "depth"


def wet_means(snapshot: Snapshot, field: str, region: Region) -> Reals:
    """Means over the wet part of each cell, and NaN where most of it is dry."""

    def wet(blocks: Blocks) -> Reals:
        return (blocks[depth_field(snapshot, field)] > dry_depth(snapshot.equations)).astype(float)

    share = resample(snapshot.source, wet, region)
    total = resample(snapshot.source, lambda blocks: np.where(wet(blocks), blocks[field], 0), region)
    return np.divide(total, share, out=np.full_like(total, np.nan), where=share >= 0.5)


def relief(snapshot: Snapshot, region: Region) -> np.ndarray:
    """RGB of the bed lit from the north-west, exaggerated so that its steeper parts show well."""
    rise = resample(snapshot.source, lambda q: q.derivative("bed", 0) - q.derivative("bed", 1), region)
    steep = np.percentile(abs(rise[rise != 0]), 95) if rise.any() else 1
    light = 0.85 + 0.3 * np.tanh(rise / steep)
    return (255 * light[..., None].astype(np.float32) * _LAND).clip(0, 255).astype(np.uint8)
