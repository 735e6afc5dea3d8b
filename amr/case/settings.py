"""The tables that are plain lists of settings: [scheme], [time] and [compute]."""

from datetime import datetime
from typing import Annotated, Any, Literal

import solvers
from amr.case.clock import start_time
from amr.case.output import Positive, Precision
from amr.case.scope import DERIVED, Scope, TomlTable, read
from amr.case.values import byte_size, choice, integer, real
from amr.support.limits import MAX_WORKERS
from solvers.subclassing import replaces
from solvers.system import System

WENO_BLOCK = 8  # its halo is filled in pairs of cells, on both sides of a block


def riemann_solver(value: Any, scope: Scope) -> str:
    names = scope.physics.riemann_solvers
    return names[0] if value is DERIVED else choice(value, scope, names)


def reconstruction_name(value: Any, scope: Scope) -> str:
    name = choice(value, scope, ("linear", "weno"))
    if name == "weno" and scope["mesh.block"] < WENO_BLOCK:
        raise ValueError(
            f"is weno, which needs blocks of {WENO_BLOCK} cells or more, and mesh.block is {scope['mesh.block']}. "
            "Give a larger one, which must divide the cells along periodic axes."
        )
    if name == "weno" and replaces(System(scope.physics).predictor, "slope"):
        raise ValueError(
            f"is weno, but {type(scope.physics).__name__} has a `slope` of its own, which that would skip."
        )
    return name


Tolerance = Annotated[float, read(real, least=1e-12, most=0.1)]


class Scheme(TomlTable):
    riemann: Annotated[str, read(riemann_solver)] = DERIVED
    limiter: Annotated[str, read(choice, among=solvers.LIMITERS)] = "mc"
    reconstruction: Annotated[str, read(reconstruction_name)] = "linear"
    rate_tolerance: Tolerance | None = None
    diffusion_tolerance: Tolerance | None = None


class Time(TomlTable):
    end: Annotated[float, read(real, least=0)]
    start: Annotated[datetime | None, read(start_time)] = None
    cfl: Annotated[float, read(real, above=0, most=1)] = 0.8
    max_steps: Annotated[int, read(integer)] | None = None
    max_minutes: Positive | None = None


class Compute(TomlTable):
    precision: Precision = "float64"
    device: Annotated[Literal["auto", "cuda", "cpu"], read(choice, among=("auto", "cuda", "cpu"))] = "auto"
    workers: Annotated[int, read(integer, least=1, most=MAX_WORKERS)] | None = None
    memory_limit: Annotated[int, read(byte_size)] | None = None
