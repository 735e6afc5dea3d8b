"""Trying each method of a user's equations by itself, so that a mistake is reported where it was made."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import taichi as ti

from amr.device import Worker, evaluated, shape_of
from amr.errors import InputError
from amr.mesh.view import Mesh, Model
from solvers import Equations
from solvers.limiters import minmod
from solvers.subclassing import built_in, replaces

DISAGREEMENT = 1e-4  # as a share of a field's size. An inverse that is found by iteration is closer than that


def place_of(method: Any) -> tuple[str | None, int]:
    return inspect.getsourcefile(inspect.unwrap(method)), inspect.getsourcelines(method)[1] + 1


def try_methods(model: Model, worker: Worker, arrays: Any) -> None:
    """The body of a kernel that is compiled and never run."""
    mesh, fields = Mesh(worker, arrays, model, arrays.constants), model.layout.fields
    equations = mesh.at(mesh.blocks[0], evaluated(ti.Vector([0] * model.layout.dimensions)))
    w, careful = mesh.data[0].load(), evaluated(mesh.sweep.full != 0)
    stored, dt = mesh.store[0].load(), evaluated(arrays.constants[0])
    state = (fields,), f"a vector of {fields} values, one for each field"
    pair, single = ([(), ()], "two numbers, as in `return a, b`"), ((), "one value")
    for axis in range(model.layout.dimensions):
        calls: dict[str, Any] = dict.fromkeys(("source", "primitive", "conserved", "magnitude"), (state, w))
        calls |= {"admissible": (single, w), "flux": (state, w, axis), "wave_speeds": (pair, w, axis)}
        calls |= {"reflect": (state, w, axis), "face_flux": (state, w, w, careful, axis)}
        if equations.sources.has_own_rates:
            calls["stiff_source"] = state, w
        methods = {name: getattr(equations, name) for name in calls}
        parts: dict[Any, dict[str, Any]] = {
            equations.predictor: {"slope": (w, w, w, minmod), "predictor_increment": (w, w, axis), "half_step": (w, w)},
            equations.sources: {"apply_source": (w, dt), "one_sided_flux": (w, 1, axis), "post_step": (w, stored, dt)},
            equations.boundaries: {"wall_flux": (w, w, dt, 1, axis), "extend": (w, w, 1, 1, dt, axis)},
        }
        for part, hooks in parts.items():
            for name in filter(partial(replaces, part), hooks):
                methods[name], calls[name] = getattr(part, name), (state, *hooks[name])
        for name, ((shape, kind), *arguments) in calls.items():
            method = methods[name]
            place = 'File "{}", line {}'.format(*place_of(method))
            try:
                result = method(*arguments)
            except Exception as error:
                raise ti.TaichiTypeError(f"{place}, in {name}:\n{error}") from None
            if shape_of(result) != shape:
                raise ti.TaichiTypeError(f"{place}, in {name}:\nIt must return {kind}")


def check_inverses(equations: Equations, sizes: Sequence[float], errors: Sequence[float]) -> None:
    """From each conserved field's greatest size, and its greatest change on the way to primitive values and back."""
    for field, size, error in zip(equations.fields, sizes, errors, strict=True):
        if error > DISAGREEMENT * size:
            name = "primitive" if replaces(equations, "primitive") else "conserved"
            file, line = place_of(getattr(equations, name))
            raise InputError(
                f"{file}, line {line}, in {name}: `primitive` and `conserved` do not undo each other. "
                f"Passing through both changes {field} by {error:.3g}, where it is at most {size:.3g}."
            )


@contextmanager
def blaming(equations: Equations) -> Iterator[None]:
    """Turn Taichi's long account of a compile error into the last line of the user's file that it names."""
    try:
        yield
    except ti.TaichiCompilationError as error:
        file = inspect.getfile(type(equations))
        if type(equations) is built_in(equations):
            raise
        lines = [line.rstrip(".") for line in str(error).splitlines() if line.strip(". ")]
        if places := re.findall(rf'File "{re.escape(file)}", line (\d+), in (\w+):', str(error)):
            raise InputError(f"{file}, line {places[-1][0]}, in {places[-1][1]}: {lines[-1]}.") from None
        raise
