"""Water over land: means over what is wet, and the relief of the rest."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import Blocks, Formula
from amr.analysis.region import CellRegion, fluid_share, resample_each
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import wet
from amr.storage.tree import Reals

SURFACES = ("surface", "max_surface", "start_surface")
_LAND = np.array([0.87, 0.82, 0.71])
_BLANK_WATER = (205, 208, 212)
_SEA = 3  # water whose depth varies this many times more than its surface is a sea or a lake
_MOST_JUDGED = 2**20  # cells, on which that is judged


def telling_field(snapshot: Snapshot) -> str:
    """Depth shows a flood best. In a sea it shows only the bed, and the surface shows the waves."""
    if "surface" not in snapshot.fields + snapshot.derived_fields:
        return "depth"
    if snapshot.tree.grid.dimensions == 1:
        return "surface"
    region = snapshot.region(0, None)
    while region.size > _MOST_JUDGED:
        region = region.on(region.level - 1)
    depth, surface = wet_means(snapshot, ("depth", "surface"), region)
    depth, surface = depth[np.isfinite(depth)], surface[np.isfinite(surface)]
    return "surface" if depth.size and surface.size and np.ptp(depth) > _SEA * np.ptp(surface) else "depth"


def wet_means(
    snapshot: Snapshot, fields: Sequence[str], region: CellRegion, min_depth: float | None = None
) -> list[Reals]:
    """Each field's means over the wet part of each cell, and NaN where most of it is dry or has no value."""
    has_solid = region.grid.has_solid
    least = np.maximum(fluid_share(snapshot.source, region) / 2, np.finfo(float).tiny) if has_solid else 0.5

    def share_and_total(field: str) -> list[Formula]:
        def counted(blocks: Blocks) -> NDArray[np.bool_]:
            return wet(snapshot, field, blocks, min_depth) & np.isfinite(blocks[field])

        if has_solid:
            return [lambda q: counted(q) * q.fluid, lambda q: np.where(counted(q), q[field], 0) * q.fluid]
        return [lambda q: counted(q).astype(float), lambda q: np.where(counted(q), q[field], 0)]

    means = resample_each(snapshot.source, [each for field in fields for each in share_and_total(field)], region)
    pairs = zip(means[::2], means[1::2], strict=True)
    return [np.divide(total, share, out=np.full_like(total, np.nan), where=share >= least) for share, total in pairs]


def relief(snapshot: Snapshot, field: str, region: CellRegion, min_depth: float | None = None) -> np.ndarray:
    """RGB of the bed lit from the north-west, exaggerated so that its steeper parts show well.

    Water is grey, which shows wherever the field has no value to draw over it.
    """

    def slope(blocks: Blocks, axis: int) -> Reals:
        # The seams between blocks that are finer than the picture do not show, so no neighbour is read.
        if blocks.level > region.level and (not region.grid.has_voids or blocks.has_fluid.all()):
            return blocks.per_length(np.gradient(blocks["bed"], blocks.spacing[axis], axis=1 + axis), axis)
        return blocks.derivative("bed", axis)

    formulas = [lambda q: slope(q, 0) - slope(q, 1), lambda q: wet(snapshot, field, q, min_depth).astype(float)]
    rise, share = resample_each(snapshot.source, formulas, region)
    steep = np.percentile(abs(rise[rise != 0]), 95) if rise.any() else 1
    light = 0.85 + 0.3 * np.tanh(rise / steep)
    colours = (255 * light[..., None].astype(np.float32) * _LAND).clip(0, 255).astype(np.uint8)
    colours[share >= 0.5] = _BLANK_WATER
    return colours
