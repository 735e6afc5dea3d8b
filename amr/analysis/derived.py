"""Fields that follow from the stored ones. A new one is a formula and a line in `derived_fields`."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.analysis.globe import parallel_scale
from amr.analysis.magnetic import magnetic_fields, magnetic_pressure
from amr.analysis.vectors import Slope, curl, curl_size, length
from amr.storage.gas import components, has_swirl, is_magnetised
from amr.storage.tree import Reals
from amr.storage.volumes import lever_arms

_DRY_DEPTH = 1e-6  # for a case that states none


def derived_fields(stored: Sequence[str], axes: str, equations: Mapping[str, Any]) -> dict[str, Formula]:
    """The formulas that apply to a file with these fields and this [equations] table."""
    formulas: dict[str, Formula] = {}
    slope: Slope = Blocks.derivative
    magnetised = is_magnetised(equations, stored)
    moving = [*"xyz"] if magnetised else components(axes, equations)
    if equations.get("kind") in ("euler", "mhd"):
        formulas |= _gas(stored, moving, equations, magnetised)
    if magnetised:
        formulas |= magnetic_fields((*stored, *formulas), axes)
    if is_water(equations):
        formulas |= _water(stored, axes, equations)
        slope = partial(_wet_slope, dry_depth(equations)) if "depth" in stored else slope
    formulas |= _tracers(equations)
    if all(f"velocity_{axis}" in (*stored, *formulas) for axis in moving):
        formulas |= _motion(axes, moving, slope)
    if has_swirl(equations) and "momentum_phi" in (*stored, *formulas):
        formulas["angular_momentum"] = _angular_momentum
    shown = "surface" if "surface" in (*stored, *formulas) else stored[0]
    formulas["schlieren"] = lambda q: length(slope(q, itemgetter(shown), axis) for axis in range(len(axes)))
    formulas["level"] = lambda q: np.full(q.shape, float(q.level))
    return {name: formula for name, formula in formulas.items() if name not in stored}


def is_water(equations: Mapping[str, Any]) -> bool:
    """Shallow water, or a user's class that extends it and so has its keys."""
    return equations.get("kind") == "shallow_water" or {"dry_depth", "arrival_height"} <= set(equations)


def patchy_fields(equations: Mapping[str, Any]) -> tuple[str, ...]:
    return ("arrival_time", "peak_time") if is_water(equations) else ()


def decoded_record(name: str, values: Reals, time: float) -> Reals:
    """A field of water's checkpoint, as a snapshot has it: see `solvers.flood_records`."""
    if name == "wet_duration":
        return np.where(values < 0, np.maximum(values + 1 + time, 0), values)
    return np.where(values < 0, np.nan, values) if name == "peak_time" else values


def per_volume_names(equations: Mapping[str, Any]) -> dict[str, str]:
    """For each tracer, the name of its mass per volume. Its own name means its mass fraction."""
    tracers, suffix = equations.get("tracers"), "_per_volume"
    tracers = tracers if isinstance(tracers, list) else []
    while any(tracer + suffix in tracers for tracer in tracers):
        suffix += "_"
    return {tracer: tracer + suffix for tracer in tracers}


def dry_depth(equations: Mapping[str, Any]) -> float:
    depth = equations.get("dry_depth")
    return depth if isinstance(depth, int | float) else _DRY_DEPTH


def _gas(
    stored: Sequence[str], axes: Sequence[str], equations: Mapping[str, Any], magnetised: bool
) -> dict[str, Formula]:
    def nonthermal(q: Blocks) -> Reals:
        kinetic = 0.5 * q["density"] * sum(q[f"velocity_{axis}"] ** 2 for axis in axes)
        return kinetic + magnetic_pressure(q) if magnetised else kinetic

    gamma, sound = equations.get("gamma", 1), equations.get("sound_speed", 1)
    if not _either(stored, axes, "density") or ("gamma" in equations and not {"pressure", "energy"} & set(stored)):
        return {}
    formulas: dict[str, Formula] = {
        **{f"velocity_{axis}": _ratio(f"momentum_{axis}", "density") for axis in axes},
        **{f"momentum_{axis}": _product("density", f"velocity_{axis}") for axis in axes},
        "temperature": lambda q: q["pressure"] / (q["density"] * equations.get("gas_constant", 1)),
    }
    if "gamma" not in equations:
        return formulas | {"pressure": lambda q: sound**2 * q["density"], "mach": lambda q: q["speed"] / sound}
    return formulas | {
        "pressure": lambda q: (gamma - 1) * (q["energy"] - nonthermal(q)),
        "energy": lambda q: q["pressure"] / (gamma - 1) + nonthermal(q),
        "entropy": lambda q: q["pressure"] / q["density"] ** gamma,
        "mach": lambda q: q["speed"] / np.sqrt(gamma * q["pressure"] / q["density"]),
    }


def _angular_momentum(q: Blocks) -> Reals:
    arms = lever_arms(q.source.tree.grid, q.level, q.cells(0))
    return q["momentum_phi"] * arms.reshape(*arms.shape, *[1] * (len(q.shape) - 2))


def _tracers(equations: Mapping[str, Any]) -> dict[str, Formula]:
    formulas: dict[str, Formula] = {}
    for tracer, per_volume in per_volume_names(equations).items():
        formulas |= {tracer: _ratio(per_volume, "density"), per_volume: _product(tracer, "density")}
    return formulas


def _water(stored: Sequence[str], axes: str, equations: Mapping[str, Any]) -> dict[str, Formula]:
    def velocity(axis: str, q: Blocks) -> Reals:
        return np.where(q["depth"] > dry, q[f"momentum_{axis}"] / q["depth"], 0.0)

    if not _either(stored, axes, "depth") or "bed" not in stored:
        return {}
    dry, gravity = dry_depth(equations), equations.get("gravity", 9.81)
    return {
        **{f"velocity_{axis}": partial(velocity, axis) for axis in axes},
        **{f"momentum_{axis}": _product("depth", f"velocity_{axis}") for axis in axes},
        "surface": lambda q: q["bed"] + q["depth"],
        "froude": lambda q: np.where(q["depth"] > dry, q["speed"] / np.sqrt(gravity * q["depth"]), 0.0),
    }


def _wet_slope(dry: float, q: Blocks, field: Formula, axis: int) -> Reals:
    """Zero on and beside dry land, whose height and stillness say nothing about the water."""
    return np.nan_to_num(q.derivative(lambda near: np.where(near["depth"] > dry, field(near), np.nan), axis))


def _motion(axes: str, moving: Sequence[str], slope: Slope) -> dict[str, Formula]:
    def cosine(q: Blocks) -> Reals:
        return parallel_scale(q.source.tree.grid, q.centres()["y"])

    def upright_curl(q: Blocks) -> Reals:
        """On the globe, dv/dx - d(u cos(latitude))/dy / cos(latitude), since the parallels shrink."""
        if not q.source.tree.grid.is_geographic:
            return curl("velocity", 2, q, slope)
        shear = slope(q, lambda near: near["velocity_x"] * cosine(near), 1) / cosine(q)
        return slope(q, itemgetter("velocity_y"), 0) - shear

    formulas: dict[str, Formula] = {"speed": lambda q: length(q[f"velocity_{axis}"] for axis in moving)}
    if "z" in moving:
        formulas["vorticity"] = partial(curl_size, "velocity", slope=slope)
        formulas |= {f"vorticity_{axis}": partial(curl, "velocity", n, slope=slope) for n, axis in enumerate("xyz")}
    if len(axes) == 2:
        formulas["vorticity"] = upright_curl
    return formulas


def _product(a: str, b: str) -> Formula:
    return lambda q: q[a] * q[b]


def _ratio(a: str, b: str) -> Formula:
    return lambda q: q[a] / q[b]


def _either(stored: Sequence[str], axes: Sequence[str], mass: str) -> bool:
    """Whether the file holds a mass, and a velocity or a momentum along every axis."""
    return mass in stored and all(f"velocity_{axis}" in stored or f"momentum_{axis}" in stored for axis in axes)
