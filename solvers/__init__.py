"""Pointwise physics: equations, Riemann solvers and limiters. Nothing here knows a mesh, a queue or a file."""

import os

# Taichi reads these when it is imported. Without them it prints a banner and asks a server for new versions.
os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "0")
os.environ.setdefault("TI_SKIP_VERSION_CHECK", "ON")

from solvers.equations import Equations
from solvers.euler import Euler
from solvers.limiters import LIMITERS

EQUATIONS: dict[str, type[Equations]] = {"euler": Euler}

__all__ = ["EQUATIONS", "LIMITERS", "Equations", "Euler"]
