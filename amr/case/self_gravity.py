"""The key equations.self_gravity, and the meshes on which its potential can be found."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from amr.case.keyed import keyed
from amr.case.scope import Scope
from amr.case.sections import ENDS
from amr.case.values import as_list, choice, real
from amr.support.faults import Location, listed, read_each
from solvers.self_gravity import record_names
from solvers.subclassing import built_in
from solvers.system import System

TOLERANCE = 1e-4
WIDEST_BLOCK = {1: 64, 2: 64, 3: 16}  # which must fit in a GPU's shared memory
MOST_ASPECT = 4.0
KEY = "equations.self_gravity"


def side_names(value: Any, scope: Scope) -> tuple[str, ...]:
    sides = [f"{axis}_{end}" for axis in scope.axes for end in ENDS]
    return tuple(read_each(dict(enumerate(as_list(value))), lambda _, name: choice(name, scope, sides)).values())


def self_gravity(value: Any, scope: Scope) -> dict[str, Any]:
    physics = scope.physics
    if not isinstance(value, dict):
        raise ValueError('must be a table, as in { constant = 1, boundary = "isolated" }.')
    plain, parts = System(built_in(physics)(physics.dimensions)).parts, System(physics).parts
    if own := [name for name in ("records", "transfer", "sources") if parts[name] is not plain[name]]:
        raise ValueError(f"does not work with a class that has its own {listed(own)}.")
    if taken := set(record_names(3)) & set(physics.primitive_fields):
        raise ValueError(f"needs the name {min(taken)} for itself. Rename that tracer.")
    readers: dict[str, Any] = {
        "constant": partial(real, above=0),
        "boundary": partial(choice, among=("isolated", "periodic")),
        "symmetry": side_names,
        "tolerance": partial(real, least=1e-12, most=1e-2),
    }
    return keyed(value, scope, readers, ("constant", "boundary"))


def blocks_for_multigrid(dimensions: int) -> list[int]:
    return [size for size in (16, 8, 32, 4, 64) if size <= WIDEST_BLOCK[dimensions]]


def walls_of(case: Any) -> list[str]:
    return [
        name
        for name, side in case.boundary.by_name().items()
        if all(part.kind in ("wall", "no_slip") for part in side) and not side[-1].where
    ]


def mirrors_of(case: Any) -> list[str]:
    """The sides of a case that are planes of symmetry, or an axis. A wall around the axis is none."""
    given, is_curved = case.equations.terms["self_gravity"], case.mesh.coordinates != "cartesian"
    inner = ["x_lower"] * (is_curved and (case.mesh.lower[0] == 0 or case.mesh.dimensions == 1))
    return inner + [name for name in given.get("symmetry", walls_of(case)) if not (is_curved and name[0] == "x")]


def mesh_faults(mesh: Any) -> Iterator[tuple[Location, str]]:
    blocks, cells = sorted(blocks_for_multigrid(mesh.dimensions)), list(mesh.cells)
    if mesh.solid is not None:
        yield ("mesh", "solid"), f"does not work with {KEY}."
    elif math.gcd(*cells) % blocks[0]:
        nearest = [max(blocks[0], round(count / blocks[0]) * blocks[0]) for count in cells]
        yield ("mesh", "cells"), f"must be multiples of {blocks[0]} with {KEY}. The nearest that works is {nearest}."
    elif mesh.block not in blocks or math.gcd(*cells) % mesh.block:
        working = [str(size) for size in blocks if math.gcd(*cells) % size == 0]
        yield ("mesh", "block"), f"must be {listed(working, 'or')} with {KEY} on these cells, not {mesh.block}."
    spacing = np.subtract(mesh.upper, mesh.lower) / cells
    if spacing.max() > MOST_ASPECT * (1 + 1e-9) * spacing.min():
        nearest = [
            max(4, round(count * step / spacing.min() / MOST_ASPECT / 4 + 0.499) * 4, count)
            for count, step in zip(cells, spacing.tolist(), strict=True)
        ]
        cause = (
            f"gives cells {spacing.max() / spacing.min():.3g} times as long as wide, and {KEY} allows {MOST_ASPECT:g}."
        )
        yield ("mesh", "cells"), f"{cause} The nearest that works is {nearest}."


def side_faults(case: Any) -> Iterator[str]:
    given, mirrors = case.equations.terms["self_gravity"], mirrors_of(case)
    closed = walls_of(case) + ["x_lower"] * (case.mesh.coordinates != "cartesian")
    for axis, periodic in zip("xyz", case.boundary.periodic, strict=False):
        mirrored = [f"{axis}_{end}" in mirrors for end in ENDS]
        if periodic and any(mirrored):
            yield f"has a plane of symmetry on {axis}, which is periodic."
        elif leaky := [name for name in given.get("symmetry", ()) if name[0] == axis and name not in closed]:
            yield f"has {leaky[0]} as a plane of symmetry, so that side must be a wall."
        elif given["boundary"] == "periodic" and not (periodic or all(mirrored)):
            yield (
                f"is periodic, so each axis must be periodic or have two walls as planes of symmetry, and {axis} has "
                'neither. Use "isolated".'
            )
        elif given["boundary"] == "isolated" and all(mirrored):
            yield (
                f"is isolated, but both walls across {axis} would be planes of symmetry, with images without end. "
                f'Name those that are, as in symmetry = ["{axis}_lower"], or give symmetry = [] for a closed box.'
            )


def self_gravity_faults(case: Any) -> Iterator[tuple[Location, ValueError]]:
    """Of a case's tables."""
    if "self_gravity" not in case.equations.terms:
        if case.refine.jeans:
            yield ("refine", "jeans"), ValueError(f"needs {KEY}.")
        return
    faults = list(mesh_faults(case.mesh))
    causes = list(side_faults(case))[:1]
    causes += ["does not work with equations.equilibrium."] * ("equilibrium" in case.equations.terms)
    faults += [(("equations", "self_gravity"), cause) for cause in causes]
    yield from ((location, ValueError(cause)) for location, cause in faults)
