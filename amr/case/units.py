"""The units in which the device keeps a case in float32, which has 7 digits between 1e-38 and 3e38.

A gas is held in a unit of density that brings density times pressure near 1, and water above a datum at its own level.
Neither changes a built-in set's answer, and files are in the case's units.
"""

import math
from dataclasses import dataclass, field

import numpy as np

import solvers
from amr.case.survey import Survey, finite
from amr.case.tables import CaseTables
from solvers.isothermal import Isothermal
from solvers.mhd import DIVERGENCE, POTENTIAL, IsothermalMHD
from solvers.self_gravity import record_names
from solvers.sources import counter_name
from solvers.system import MAGNETIC, SLOPES, is_magnetic

GASES = (solvers.Euler, Isothermal, solvers.MHD, IsothermalMHD)
ORDINARY = 16  # a unit of density within so many doublings of 1 is not worth having
DENSITIES = ("density", "pressure")
HEIGHTS = ("bed", "surface", "max_surface", "start_surface")


@dataclass(frozen=True)
class Units:
    """A case's value is the device's times a scale, plus an offset."""

    density: float = 1.0  # a power of four, so that no bit changes
    datum: float = 0.0
    counter: str = field(default="", compare=False)  # the field that counts substeps, which has no unit
    specific: tuple[str, ...] = field(default=(), compare=False)  # records that are per mass
    magnetic: tuple[str, ...] = field(default=(), compare=False)  # those that go with the root of the density

    def __bool__(self) -> bool:
        return self != Units()

    def scale(self, name: str, conserved: bool = False) -> float:
        if name in self.magnetic:
            return math.sqrt(self.density)
        return self.density if (conserved and name not in (self.counter, *self.specific)) or name in DENSITIES else 1.0

    def offset(self, name: str) -> float:
        return self.datum if name in HEIGHTS else 0.0

    def to_device(self, name: str, values: np.ndarray, conserved: bool = False) -> np.ndarray:
        return (np.asarray(values, float) - self.offset(name)) / self.scale(name, conserved) if self else values

    def from_device(self, name: str, value: float) -> float:
        return value * self.scale(name) + self.offset(name)


def decades(values: np.ndarray) -> np.ndarray:
    """The least and greatest of the logarithms of the sizes, without zeros."""
    logarithms = np.log10(abs(values[values != 0]))
    return np.array([logarithms.min(), logarithms.max()]) if logarithms.size else np.zeros(2)


def units_of(case: CaseTables) -> Units:
    """A user's class may depend on the values themselves, so it keeps the case's units."""
    physics = case.physics()
    kind = type(physics)
    if case.compute.precision == "float32" and kind in GASES:
        survey = Survey(case)
        middle = np.mean([decades(survey.values(name)) for name in DENSITIES])
        doublings = 2 * round(middle / math.log10(4))
        density = 2.0**doublings if abs(doublings) > ORDINARY else 1.0
        specific = record_names(3) * ("self_gravity" in case.equations.terms)
        magnetic = (*MAGNETIC, *SLOPES, *POTENTIAL, DIVERGENCE) * is_magnetic(physics)
        return Units(density, counter=counter_name(physics), specific=specific, magnetic=magnetic)
    if case.compute.precision == "float32" and kind is solvers.ShallowWater:
        survey = Survey(case)
        wet, depth, bed = survey.wet.any(), finite(survey.fields["depth"]), finite(survey.fields["bed"])
        if bed.size:
            level = np.median(survey.fields["surface"][survey.wet] if wet else bed)
            if abs(level) > (4 * depth.max() if wet else np.ptp(bed)):
                return Units(datum=float(np.float32(level)))
    return Units()
