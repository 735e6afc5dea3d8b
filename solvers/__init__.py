"""Pointwise physics: equations, Riemann solvers and limiters. Nothing here knows a mesh, a queue or a file."""

from solvers import environment, levels, shorelines, tracers  # noqa: F401  # the first imports Taichi
from solvers.advection import Advection
from solvers.equations import Equations
from solvers.euler import Euler
from solvers.limiters import LIMITERS
from solvers.mhd import MHD
from solvers.shallow_water import ShallowWater

EQUATIONS: dict[str, type[Equations]] = {
    "euler": Euler,
    "shallow_water": ShallowWater,
    "advection": Advection,
    "mhd": MHD,
}

# Classes of version 0.1.0 whose hooks these now have.
vars(levels)["LevelRules"], vars(tracers)["TracerRules"] = Equations, Euler
vars(shorelines)["ShorelineRules"] = ShallowWater

__all__ = ["EQUATIONS", "LIMITERS", "MHD", "Advection", "Equations", "Euler", "ShallowWater"]
