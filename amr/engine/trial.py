"""Trying each method of a user's equations by itself, so that a mistake is reported where it was made."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import taichi as ti

from amr.device import Worker, evaluated, shape_of
from amr.errors import InputError
from amr.mesh.view import Mesh, Model
from solvers import Equations


def try_methods(model: Model, worker: Worker, arrays: Any) -> None:
    """The body of a kernel that is compiled and never run."""
    mesh, fields = Mesh(worker, arrays, model, arrays.constants), model.shape.fields
    equations = mesh.at(mesh.blocks[0], evaluated(ti.Vector([0] * model.shape.dimensions)))
    w, careful = mesh.data[0].load(), evaluated(mesh.sweep.full != 0)
    state = (fields,), f"a vector of {fields} values, one for each field"
    pair, single = ([(), ()], "two numbers, as in `return a, b`"), ((), "one value")
    for axis in range(model.shape.dimensions):
        calls: dict[str, Any] = dict.fromkeys(("source", "primitive", "conserved", "magnitude"), (state, w))
        calls |= {"admissible": (single, w), "flux": (state, w, axis), "wave_speeds": (pair, w, axis)}
        calls |= {"reflect": (state, w, axis), "face_flux": (state, w, w, careful, axis)}
        for name, ((shape, kind), *arguments) in calls.items():
            method = getattr(equations, name)
            place = (
                f'File "{inspect.getsourcefile(inspect.unwrap(method))}", line {inspect.getsourcelines(method)[1] + 1}'
            )
            try:
                result = method(*arguments)
            except Exception as error:
                raise ti.TaichiTypeError(f"{place}, in {name}:\n{error}") from None
            if shape_of(result) != shape:
                raise ti.TaichiTypeError(f"{place}, in {name}:\nIt must return {kind}")


@contextmanager
def blaming(equations: Equations) -> Iterator[None]:
    """Turn Taichi's long account of a compile error into the last line of the user's file that it names."""
    try:
        yield
    except ti.TaichiCompilationError as error:
        file = inspect.getfile(type(equations))
        places = re.findall(rf'File "{re.escape(file)}", line (\d+), in (\w+):', str(error))
        if not places:
            raise
        cause = str(error).strip().splitlines()[-1].rstrip(".")
        raise InputError(f"{file}, line {places[-1][0]}, in {places[-1][1]}: {cause}.") from None
