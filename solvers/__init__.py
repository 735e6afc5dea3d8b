"""Pointwise physics: equations, Riemann solvers and limiters. Nothing here knows a mesh, a queue or a file."""

import os

# Taichi reads these when it is imported. Without them it prints a banner and asks a server for new versions.
os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "0")
os.environ.setdefault("TI_SKIP_VERSION_CHECK", "ON")

from solvers.advection import Advection
from solvers.equations import Equations
from solvers.euler import Euler
from solvers.limiters import LIMITERS
from solvers.shallow_water import ShallowWater

EQUATIONS: dict[str, type[Equations]] = {"euler": Euler, "shallow_water": ShallowWater, "advection": Advection}

__all__ = ["EQUATIONS", "LIMITERS", "Advection", "Equations", "Euler", "ShallowWater"]
