"""A gas under FLASH's names, from which yt makes its ("gas", ...) fields. See docs/file-format.md."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from amr.storage.frame import Frame
from amr.storage.tree import SOLID, Reals

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# yt combines these with each other. If a user's field has such a name, any that we added would give wrong results.
_COMBINED = {"dens", "velx", "vely", "velz", "pres", "eint", "ener"}

MAGNETIC, DIV_B = ("magnetic_x", "magnetic_y", "magnetic_z"), "div_b"
_FLASH_MAGNETIC = ("magx", "magy", "magz")

Formula = Callable[[slice, Reals], Reals]  # puts some cells, counted through all blocks, in a float64 array


@dataclass
class GasView:
    """The datasets to add, by FLASH's name. Only `computed` ones take space."""

    links: dict[str, str] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    computed: dict[str, Formula] = field(default_factory=dict)
    gamma: float | None = None  # without it, yt derives no speed of sound
    is_magnetised: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.links, *self.constants, *self.computed]


def gas_view(frame: Frame) -> GasView:
    """Empty unless the frame is of a gas. What a checkpoint or the equation of state does not give is left out."""
    case, fields, axes = tomllib.loads(frame.case), frame.fields, frame.tree.grid.axes
    equations = case.get("equations", {})
    ideal, magnetised = has_known_state(case), is_magnetised(equations, fields)
    combined = _COMBINED.union(_FLASH_MAGNETIC * magnetised)
    if (
        "density" not in fields
        or combined & set(fields)
        or not (ideal or magnetised or _extends_euler(frame, equations))
    ):
        return GasView(is_magnetised=magnetised)

    view = GasView({"dens": "density"}, is_magnetised=magnetised)
    if magnetised:
        axes = "xyz"
        view.links |= dict(zip(_FLASH_MAGNETIC, MAGNETIC, strict=True))
        if DIV_B in fields and "divb" not in fields:
            view.links["divb"] = DIV_B
    if all(f"velocity_{axis}" in fields for axis in axes):
        view.links |= {f"vel{axis}": f"velocity_{axis}" for axis in axes}
        view.constants |= {f"vel{axis}": 0.0 for axis in "xyz" if axis not in axes}
        if has_swirl(equations) and "velocity_phi" in fields:  # FLASH's cylindrical axes are r, z and phi
            view.links["velz"] = "velocity_phi"
            del view.constants["velz"]
    if "pressure" in fields:
        view.links["pres"] = "pressure"
    if ideal and frame.kind == "snapshot":
        _add_state(view, fields, equations, frame.tree.grid.has_voids)
    if "temp" in fields:
        view.constants.pop("temp", None)
        view.computed.pop("temp", None)
    return view


def has_known_state(case: Mapping[str, Any]) -> bool:
    """Whether a stored case is of a gas with a built-in equation of state, ideal or isothermal."""
    built_in = case.get("equations", {}).get("kind") in ("euler", "mhd")
    return built_in or case.get("inputs", {}).get("equations.kind", {}).get("gas") == "ideal"


def is_magnetised(equations: Mapping[str, Any], fields: Collection[str]) -> bool:
    """Whether a file is of MHD, or of a user's class that extends it and so has its gamma and its faces."""
    tracers = equations.get("tracers")
    own = set(fields).difference(tracers if isinstance(tracers, list) else ())
    has_faces = "gamma" in equations and bool(own & {DIV_B, *face_slopes("x")})
    moves = any(all(f"{motion}_{axis}" in own for axis in "xyz") for motion in ("velocity", "momentum"))
    return own >= {"density", *MAGNETIC} and (equations.get("kind") == "mhd" or (has_faces and moves))


def face_slopes(axes: str) -> list[str]:
    """Of a checkpoint: a cell's faces across x hold magnetic_x -/+ magnetic_x_slope, and so on."""
    return [f"magnetic_{axis}_slope" for axis in axes]


def has_swirl(equations: Mapping[str, Any]) -> bool:
    """Whether the gas of this [equations] table also moves round the axis."""
    return equations.get("swirl") is True


def components(axes: str, equations: Mapping[str, Any]) -> list[str]:
    """The endings of the names of its velocities and momenta."""
    return [*"xyz"] if equations.get("kind") == "mhd" else [*axes, *["phi"] * has_swirl(equations)]


def _extends_euler(frame: Frame, equations: Mapping[str, Any]) -> bool:
    """Whether a user's class has a gamma and just the fields of a gas, whatever its equation of state."""
    motion, heat = ("velocity", "pressure") if frame.kind == "snapshot" else ("momentum", "energy")
    tracers, grid = equations.get("tracers"), frame.tree.grid
    own = set(frame.fields) - {"substeps", *[SOLID] * grid.has_solid, *(tracers if isinstance(tracers, list) else ())}
    motions = (f"{motion}_{axis}" for axis in components(grid.axes, equations))
    return "gamma" in equations and own == {"density", heat, *motions}


def _add_state(view: GasView, fields: Mapping[str, Reals], equations: Mapping[str, Any], has_voids: bool) -> None:
    """yt derives no temperature, and no pressure from a density. A cell without gas keeps its 0."""
    density, gas_constant = fields["density"].reshape(-1), equations.get("gas_constant", 1)

    def density_times(factor: float, cells: slice, out: Reals) -> Reals:
        return np.multiply(density[cells], factor, out, dtype=float)

    if "gamma" in equations and "pressure" in fields:
        pressure, view.gamma = fields["pressure"].reshape(-1), equations["gamma"]
        view.computed["temp"] = lambda cells, out: np.divide(
            pressure[cells],
            density_times(gas_constant, cells, out),
            out,
            where=density[cells] != 0 if has_voids else True,
        )
    elif "gamma" not in equations and "sound_speed" in equations:
        squared, view.gamma = equations["sound_speed"] ** 2, 1.0
        view.computed["pres"] = partial(density_times, squared)
        view.constants["temp"] = squared / gas_constant
