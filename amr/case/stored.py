"""`initial.file`: the state in a snapshot or a checkpoint, as the source of a case's initial fields."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amr.analysis import runs
from amr.analysis.derived import dry_depth
from amr.analysis.globe import turns
from amr.analysis.region import extent
from amr.analysis.remap import Bounded, Profile, sample_linear
from amr.analysis.remap_profiles import Water
from amr.analysis.snapshot import Snapshot
from amr.case.scope import Scope
from amr.case.values import has_control_characters
from amr.errors import InputError
from amr.expressions.expression import Expression, Opaque, as_array
from amr.expressions.operations import AXES, Array
from amr.inputs import raster
from amr.inputs.files import find_file
from amr.storage import FrameFile, list_frames
from amr.storage.gas import has_swirl
from amr.storage.layout import grid_members
from amr.storage.tree import SOLID, Reals
from amr.support.faults import shown
from solvers.equilibrium import RECORDS
from solvers.mhd import DIVERGENCE
from solvers.system import SLOPES
from solvers.water_records import NO_WATER

SLACK = 1e-6  # of the file's finest cell, by which a domain may pass its edge


@dataclass(frozen=True)
class StoredState:
    sha256: str  # of its mesh and its fields' checksums
    file: FrameFile = field(compare=False)

    @classmethod
    def of(cls, file: FrameFile) -> "StoredState":
        tree = file.frame.tree
        members = ", ".join(f"{key}={value!r}" for key, value in grid_members(tree.grid).items())
        content = f"(Grid({members}), {file.checksums!r})".encode() + tree.index.astype("<i8").tobytes()
        return cls(hashlib.sha256(content).hexdigest(), file)

    @property
    def path(self) -> Path:
        return self.file.path

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.file)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a case can go to another process."""
        return StoredState, (self.sha256, self.file)

    @property
    def fields(self) -> tuple[str, ...]:
        """Stored and derived, without those that its case merely defined, and without its body."""
        others = "level", *self.snapshot.case.get("output", {}).get("fields", {})
        stored = tuple(name for name in self.snapshot.fields if name != SOLID or not self.snapshot.tree.grid.has_solid)
        return stored + tuple(name for name in self.snapshot.derived_fields if name not in others)

    def has(self, name: str) -> bool:
        return name in self.fields

    @property
    def is_magnetic(self) -> bool:
        """Whether its field was kept free of divergence."""
        return self.has(DIVERGENCE) or self.has(SLOPES[0])

    @property
    def water_level(self) -> str:
        """The field by which its water was first given. Only a surface makes a sea."""
        case = self.snapshot.case
        inherited = case.get("inputs", {}).get("initial.file", {}).get("water", "depth")
        return next((name for name in ("surface", "depth") if name in case.get("initial", {})), inherited)

    def water(self) -> Water | None:
        grid = self.snapshot.tree.grid
        whole = all(map(self.has, ("depth", "bed", *(f"velocity_{axis}" for axis in grid.axes))))
        return Water(grid.axes, dry_depth(self.snapshot.equations)) if whole else None


@dataclass(frozen=True)
class Stored(Opaque):
    """An initial field that is one of the file's, or an expression in them."""

    file: StoredState
    name: str
    formula: Expression
    given: bool  # by the case, rather than left to the file

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(self.file.snapshot.tree.grid.axes)

    @property
    def fields(self) -> frozenset[str]:
        return self.formula.variables - set(AXES)

    def within(self, cells: Mapping[str, Any]) -> Array:
        """From the file's fields in some cells. To an expression for the surface, dry land has none."""
        if self.name == "surface" and "level" in cells:
            cells = {**cells, "surface": np.maximum(cells["level"], NO_WATER)}
        return self.formula.evaluate(**cells)

    def evaluate(self, **arrays: ArrayLike) -> Array:
        """At points, for a first look. The mesh itself takes means: see `amr.simulation.stored`."""
        return self.averaged(arrays, lambda values: values, None)

    def averaged(self, arrays: Mapping[str, ArrayLike], mean: Callable[[Any], Reals], bed: Reals | None) -> Array:
        """In the cells that `mean` makes of some points, where water lies on this bed or on its own."""
        snapshot, water = self.file.snapshot, self.file.water()
        along = np.broadcast_arrays(*(as_array(arrays[axis]) for axis in snapshot.tree.grid.axes))
        points, cells = np.stack(along, axis=-1), dict(zip(AXES, map(mean, along), strict=False))

        def means(profile: Profile) -> Reals:
            values = sample_linear(snapshot.source, profile, points.reshape(-1, len(along)))
            return np.stack([mean(column.reshape(along[0].shape)) for column in values.T], axis=-1)

        if water and self.fields & {"depth", "surface"}:
            cells |= water.over(means(water), bed)
        for name in self.fields - cells.keys():
            cells[name] = means(Bounded({name: snapshot.range(name)}))[..., 0]
        return self.within(cells)


def latest_file(folder: Path) -> FrameFile:
    """A run's latest state. Its checkpoint may have more than its snapshot of that time: digits, or records."""
    latest = FrameFile(runs.open(folder).path or folder)
    checkpoints = [path for kind, _, path in list_frames(folder) if kind == "checkpoint"]
    with suppress(IndexError, InputError):  # a damaged checkpoint does not spoil the snapshot
        other = FrameFile(checkpoints[-1])
        digits = [file.dtypes[file.fields[0]].itemsize for file in (latest, other)]
        richer = digits[1] > digits[0] or RECORDS[0] in other.fields or SLOPES[0] in other.fields
        if (
            richer
            and other.frame.time == latest.frame.time
            and set(latest.fields) <= {*(state := Snapshot(other)).fields, *state.derived_fields, DIVERGENCE}
        ):
            return other
    return latest


def stored_state(value: Any, scope: Scope) -> StoredState:
    """A relative path is looked for beside the case, and then in the working folder, where runs write."""
    if not isinstance(value, str) or not value.strip() or has_control_characters(value):
        raise ValueError(f"must be the path of a snapshot, a checkpoint or a run's folder, not {shown(value)}.")
    name, folders = os.path.expanduser(value.strip()), (*scope.folders, Path.cwd())
    places = [folder / spelling for folder in folders for spelling in (name, name.replace("\\", "/"))]
    path = next(filter(os.path.isdir, places), None) or find_file(name, folders)
    if path.suffix.lower() in (".npy", ".asc", ".csv", ".txt", ".tif", ".tiff") and path.is_file():
        raise ValueError(
            f'takes a run\'s state. Say which field {path.name} gives, as in density = {{ file = "..." }}.'
        )
    try:
        file = latest_file(path.resolve()) if path.is_dir() else FrameFile(path)
    except InputError as fault:
        raise ValueError(f"cannot be used: {fault}") from None
    grid, lower, upper = file.frame.tree.grid, scope["mesh.lower"], scope["mesh.upper"]
    if grid.dimensions != scope.dimensions:
        raise ValueError(f"names {file.path}, which is {grid.dimensions}D, but the mesh is {scope.dimensions}D.")
    coordinates = scope["mesh.coordinates"] if "coordinates" in scope.document.get("mesh", {}) else "cartesian"
    if grid.coordinates != coordinates:
        raise ValueError(
            f"names {file.path}, which is {grid.coordinates}, but mesh.coordinates is {coordinates}. "
            "A state cannot change its coordinates."
        )
    state = StoredState.of(file)
    if has_swirl(state.snapshot.equations) and "velocity_phi" not in scope.physics.primitive_fields:
        raise ValueError(f"names {file.path}, whose gas has swirl. Set equations.swirl = true.")
    shift = turns(grid, (lower[0] + upper[0]) / 2) * (np.arange(len(lower)) == 0)
    slack = SLACK * grid.spacing(file.frame.tree.finest)
    if (lower + shift < grid.lower - slack).any() or (upper + shift > grid.upper + slack).any():
        raise ValueError(
            f"names {file.path}, which covers {extent(grid)}, but the domain is {raster.extent(lower, upper)}. "
            "Move mesh.lower and mesh.upper inside it."
        )
    return state


def stored_field(file: StoredState, field: str, formula: Expression, given: bool) -> Stored:
    source = Stored(file, field, formula, given)
    for name in sorted(source.fields):
        if not file.has(name):
            held = f"{file.path} has no {name}: it holds {', '.join(file.snapshot.fields)}."
            other = " A snapshot of its run may have it." * (file.snapshot.kind == "checkpoint")
            raise ValueError(f"cannot be worked out, since {held}" if given else f"must be given, since {held}{other}")
    return source
