"""How a gas and water are carried onto another mesh: what is conserved, and which slopes are safe."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.analysis.remap import beside, confined, limited
from amr.analysis.snapshot import Snapshot
from amr.expressions.intervals import Mask
from amr.storage.gas import components
from amr.storage.tree import Reals

LEAST = 0.1  # the share of a cell's density and pressure that each of its corners keeps
ROUNDING = 1e-12
STANDING = 0.05  # a surface is level if it differs from its neighbours' by less than this share of what the bed does


class Gas:
    """Mass, momentum, energy and the tracers' masses are kept, and of a swirl the angular momentum."""

    def __init__(
        self, snapshot: Snapshot, gamma: float | None, tracers: Sequence[str], rest: Mapping[str, Formula]
    ) -> None:
        """An isothermal gas has no gamma. The fields of an atmosphere at `rest` follow the gas's."""
        self.rest = rest
        self.gamma, velocity = (
            gamma,
            [f"velocity_{axis}" for axis in components(snapshot.tree.grid.axes, snapshot.equations)],
        )
        self.names = ["density", *velocity, *["pressure"] * bool(gamma), *tracers]
        self.energy, self.snapshot, self.tracers = 1 + len(velocity), snapshot, tracers
        self.levered: Sequence[int] = [1 + n for n, name in enumerate(velocity) if name == "velocity_phi"]

    def means(self, blocks: Blocks, fine: bool = False) -> Reals:
        density, *others = (blocks[name] for name in self.names)
        q = [density, *(density * field for field in others)]
        if self.gamma:
            kinetic = sum(q[n] * others[n - 1] for n in range(1, self.energy)) / 2
            q[self.energy] = blocks["pressure"] / (self.gamma - 1) + kinetic
        return np.stack(q + [formula(blocks) for formula in self.rest.values()], axis=-1)

    def primitive(self, q: Reals) -> Reals:
        w = q / q[..., :1]
        w[..., 0], w[..., len(self.names) :] = q[..., 0], q[..., len(self.names) :]
        if self.gamma:
            kinetic = (q * w)[..., 1 : self.energy].sum(axis=-1) / 2
            w[..., self.energy] = (self.gamma - 1) * (q[..., self.energy] - kinetic)
        return w

    def slopes(self, blocks: Blocks, fine: bool = False) -> list[Reals]:
        """All of a cell's are shrunk together, which keeps the pressure level across a contact."""
        q = self.means(blocks)
        slopes, w = np.array(limited(q, beside(blocks, self.means))), self.primitive(q)
        low, high = np.full(w.shape, -np.inf), np.full(w.shape[-1], np.inf)
        for n, name in enumerate(self.names):
            if name in self.tracers:
                ends = np.array(self.snapshot.range(name))
                low[..., n], high[n] = ends + ROUNDING * np.ptp(ends) * np.array([-1, 1]) + np.spacing(ends) * [-4, 4]
            elif not 0 < n < self.energy:
                low[..., n] = LEAST * w[..., n]
        cells: Any = np.nonzero(blocks.has_fluid)
        for share in (0.5, 0.5, 0):
            middle, rises, lowest, good = (
                q[cells],
                slopes[(slice(None), *cells)],
                low[cells],
                np.ones(len(cells[0]), bool),
            )
            for corner in product((-0.5, 0.5), repeat=len(slopes)):
                with np.errstate(all="ignore"):
                    there = self.primitive(middle + np.tensordot(corner, rises, 1))
                good &= ((there >= lowest) & (there <= high)).all(axis=-1)
            cells = tuple(along[~good] for along in cells)
            slopes[(slice(None), *cells)] *= share
        return list(slopes)


class Water:
    """Its fields are the depth, the momentum, and then three from which `over` finds the depth on another terrain.

    Deep and standing water keeps its surface, which on the same terrain keeps its volume too, but for the shore's
    cells. Any other keeps its depth.
    """

    levered: Sequence[int] = ()

    def __init__(self, axes: str, dry_depth: float) -> None:
        self.velocity, self.dry = [f"velocity_{axis}" for axis in axes], dry_depth
        self.coarsened_shore = False  # whether standing water has been carried from a shore into coarser cells

    def state(self, blocks: Blocks) -> Reals:
        """Depth, momentum and bed."""
        depth = blocks["depth"]
        return np.stack([depth, *(depth * blocks[name] for name in self.velocity), blocks["bed"]], axis=-1)

    def flow(self, blocks: Blocks) -> Reals:
        return np.stack([blocks[name] for name in self.velocity], axis=-1)

    def survey(self, blocks: Blocks) -> tuple[Mask, Mask, Reals]:
        """Where water is deep, and where it stands level, and its surface."""
        q, around = self.state(blocks), np.concatenate(beside(blocks, self.state))
        surface, others = q[..., 0] + q[..., -1], around[..., 0] + around[..., -1]
        wet, joined = q[..., 0] > self.dry, around[..., 0] > self.dry
        relief = abs(around[..., -1] - q[..., -1]).max(axis=0)
        deep = wet & (np.minimum(q[..., 0], around[..., 0].min(axis=0)) > relief + self.dry)
        calm = np.where(joined, abs(others - surface) <= STANDING * relief, others >= surface).all(axis=0)
        return deep, wet & calm & joined.any(axis=0) & ~deep, surface

    def highest_near(self, axes: int, blocks: Blocks) -> Reals:
        """The highest surface of deep or standing water that is within a cell along the first axes."""
        if not axes:
            deep, level, surface = self.survey(blocks)
            return np.where(deep | level, surface, -np.inf)[..., None]
        earlier = partial(self.highest_near, axes - 1)
        return np.fmax.reduce([earlier(blocks), *beside(blocks, earlier, [axes - 1])[0]])

    def levels(self, blocks: Blocks, fine: bool) -> tuple[Mask, Reals, Mask]:
        """Which cells keep a surface, that surface, and which are deep. A bank has that of the water beside it."""
        deep, kept, surface = self.survey(blocks)
        if not fine and kept.any():
            dry = np.concatenate(beside(blocks, self.state))[..., 0] <= self.dry
            self.coarsened_shore |= bool((kept & dry).any())
        kept |= deep
        if fine:
            with np.errstate(invalid="ignore"):
                near = self.highest_near(len(self.velocity), blocks)[..., 0]
            bank = (blocks["depth"] <= self.dry) & np.isfinite(near) & (near <= blocks["bed"])
            kept, surface = kept | bank, np.where(bank, near, surface)
        return kept, surface, deep

    def means(self, blocks: Blocks, fine: bool) -> Reals:
        q, (kept, surface, _) = self.state(blocks), self.levels(blocks, fine)
        signed = np.where(surface < q[..., -1], surface - q[..., -1], q[..., 0])
        return np.concatenate([q, signed[..., None], kept[..., None]], axis=-1)

    def slopes(self, blocks: Blocks, fine: bool) -> list[Reals]:
        q, around, (kept, surface, deep) = self.state(blocks), beside(blocks, self.state), self.levels(blocks, fine)
        slopes = limited(q, around)
        depths = confined(q[..., 0], [slope[..., 0] for slope in slopes], 0, np.inf)
        tilts = limited(surface, [(low[..., 0] + low[..., -1], up[..., 0] + up[..., -1]) for low, up in around])
        safe = confined(q[..., 0], tilts, 0, np.inf)
        velocity, others = self.flow(blocks), beside(blocks, self.flow)
        shears = confined(velocity, limited(velocity, others), np.min(others, axis=(0, 1)), np.max(others, axis=(0, 1)))
        least = deep * (q[..., 0] - sum(map(abs, depths)) / 2)  # so that no velocity leaves its neighbours' range
        for axis, (slope, depth, tilt) in enumerate(zip(slopes, depths, safe, strict=True)):
            slope[..., 0], slope[..., 1:-1] = depth, velocity * depth[..., None] + least[..., None] * shears[axis]
            signed = np.where(kept, deep * tilt - slope[..., -1], depth)
            slopes[axis] = np.concatenate([slope, signed[..., None], 0 * signed[..., None]], axis=-1)
        return slopes

    def over(self, means: Reals, bed: Reals | None = None) -> dict[str, Reals]:
        """Fields from the means in some cells, on a bed or their own. On a bank the `level` lies below the bed."""
        old, signed, kept = np.moveaxis(means[..., -3:], -1, 0)
        bed = old if bed is None else bed
        signed = signed + kept * (old - bed)
        per_depth = np.divide(1, means[..., 0], out=np.zeros(bed.shape), where=means[..., 0] > 0)
        fields = {name: means[..., 1 + n] * per_depth for n, name in enumerate(self.velocity)}
        depth = np.maximum(signed, 0)
        level = np.where((signed > 0) | (kept > 1 - 1e-9), bed + signed, -np.inf)
        return fields | {"depth": depth, "bed": bed, "surface": bed + depth, "level": level}
