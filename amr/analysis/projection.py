"""Projections of a 3D mesh along an axis: one number for each line of sight."""

from dataclasses import dataclass

import numpy as np

from amr.analysis.blocks import Blocks, Source
from amr.analysis.region import CellRegion, fluid_share, resample_each
from amr.analysis.units import Unit, UnitLabels
from amr.errors import InputError
from amr.storage.tree import Reals
from amr.support.spelling import did_you_mean

_REDUCTIONS = {"integral": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class Projection:
    axis: str
    reduce: str
    weight: str | None  # a field, for a mean

    @classmethod
    def asked(cls, axis: str | None, reduce: str | None, weight: str | None) -> "Projection | None":
        """From options that may each be left out."""
        if axis is None and (reduce is not None or weight is not None):
            name = "weight" if reduce is None else "reduce"
            raise InputError(f"The option {name} belongs to a projection. Give its axis too, as in --project z.")
        return None if axis is None else cls.along(axis, reduce, weight)

    @classmethod
    def along(cls, axis: str, reduce: str | None, weight: str | None) -> "Projection":
        """By default the integral, or with a weight the mean."""
        if reduce is not None and reduce not in _REDUCTIONS:
            hint = did_you_mean(str(reduce), _REDUCTIONS)
            raise InputError(f"A projection reduces to the integral, mean, max or min, not {reduce!r}.{hint}")
        if weight is not None and reduce not in (None, "mean"):
            raise InputError(f"A weight applies to a mean, not to the {reduce}. Leave out the one or the other.")
        return cls(str(axis).strip().lower(), reduce or ("integral" if weight is None else "mean"), weight)

    @property
    def weights(self) -> tuple[str, ...]:
        """The fields that it needs besides the projected one."""
        return () if self.weight is None else (self.weight,)

    @property
    def picks_a_value(self) -> bool:
        return self.reduce in ("max", "min")

    def name(self, field: str) -> str:
        """As in integral_z(density), so that an export cannot pass for the field itself."""
        return f"{self.reduce}_{self.axis}({', weight '.join((field, *self.weights))})"

    def unit(self, units: UnitLabels, field: str) -> Unit:
        return units.field(field) * units.length if self.reduce == "integral" else units.field(field)

    def values(self, source: Source, field: str, region: CellRegion, void: float = 0.0) -> Reals:
        """For each of the region's cells, over the fluid in the column behind it, or `void` if that has none.

        A mean without any weight is NaN.
        """
        values = self._reduced(source, field, region)
        if source.is_of_fluid(field):
            share = fluid_share(source, region)
            if self.reduce == "mean" and self.weight is None:
                np.divide(values, share, out=values, where=share != 0)
            values[share == 0] = void
        return values

    def _reduced(self, source: Source, field: str, region: CellRegion) -> Reals:
        if self.weight is not None:
            total, weight = resample_each(source, [lambda q: self._weighted(q, field), self._weight], region)
            with np.errstate(invalid="ignore"):
                return np.divide(total, weight, out=total)
        (values,) = resample_each(source, [lambda q: self._counted(q, field)], region, _REDUCTIONS[self.reduce])
        ((low, high),) = region.through.values()
        return np.divide(values, high - low, out=values) if self.reduce == "mean" else values

    def _counted(self, blocks: Blocks, field: str) -> Reals:
        if not blocks.source.is_of_fluid(field):
            return blocks[field]
        if self.picks_a_value:
            return np.where(blocks.has_fluid, blocks[field], np.inf if self.reduce == "min" else -np.inf)
        return blocks[field] * blocks.fluid

    def _weight(self, blocks: Blocks) -> Reals:
        weight = blocks[str(self.weight)]
        if (weight < 0).any():
            raise InputError(f"The weight {self.weight} falls to {np.nanmin(weight):.6g}, and must not be negative.")
        return self._counted(blocks, str(self.weight))

    def _weighted(self, blocks: Blocks, field: str) -> Reals:
        with np.errstate(invalid="ignore"):
            return blocks[field] * self._counted(blocks, str(self.weight))
