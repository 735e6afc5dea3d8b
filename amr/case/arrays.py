"""NumPy arrays that a program gives as initial fields or as a solid."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amr.case.scope import Scope
from amr.case.values import rule
from amr.inputs import Raster
from amr.inputs.binary import tiling
from amr.inputs.labels import Labels
from amr.inputs.raster import check_size


@dataclass(frozen=True, eq=False)
class GivenArray:
    """In a document, where any other array becomes a list."""

    values: np.ndarray


def with_arrays(value: Any) -> Any:
    """An entry of [initial], or that table, with a copy of each array that later changes cannot reach."""
    if isinstance(value, dict):
        return {name: with_arrays(entry) for name, entry in value.items()}
    if not isinstance(value, np.ndarray) or not value.ndim:
        return value
    if value.dtype.kind not in "biuf" or not value.size:
        raise ValueError(f"must hold real numbers, and the array has {value.size} values of type {value.dtype}.")
    check_size(value.shape)
    values = np.ascontiguousarray(np.ma.filled(value.astype(float), np.nan))
    values.flags.writeable = False
    return GivenArray(values)


def with_masks(value: Any) -> Any:
    """The same for mesh.solid, where an array within a table lists points."""
    if isinstance(value, list | tuple):
        return [entry if isinstance(entry, dict) else with_arrays(entry) for entry in value]
    return value if isinstance(value, dict) else with_arrays(value)


def array_raster(
    given: GivenArray, scope: Scope, least: float = -math.inf, above: float = -math.inf, extrudes: bool = False
) -> Raster:
    """If it `extrudes`, the array may lack z."""
    values = given.values
    if values.ndim != scope.dimensions and not (extrudes and values.ndim == 2):
        raise ValueError(f"is an array of shape {values.shape}, but the mesh is {scope.dimensions}D.")
    if (wrong := ~(np.isfinite(values) & (values >= least) & (values > above))).any():
        index = [int(at) for at in np.unravel_index(wrong.argmax(), wrong.shape)]
        bound = f", and {rule(least, above)}" * (max(least, above) > -math.inf)
        raise ValueError(f"is {values[tuple(index)]:.12g} at index {index}. Values must be finite{bound}.")
    digest = hashlib.sha256(repr(values.shape).encode())
    digest.update(values.data)
    raster = tiling(values, scope["mesh.lower"][: values.ndim], scope["mesh.upper"][: values.ndim], Labels())
    return replace(raster, sha256=digest.hexdigest(), floor=float(values.min()) if above > -math.inf else least)
