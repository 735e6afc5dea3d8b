"""Fields that follow from the stored ones. A new one is a formula and a line in `derived_fields`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.storage.tree import Reals

_DRY_DEPTH = 1e-6  # for a case that states none


def derived_fields(stored: Sequence[str], axes: str, equations: Mapping[str, Any]) -> dict[str, Formula]:
    """The formulas that apply to a file with these fields and this [equations] table."""
    formulas: dict[str, Formula] = {}
    if equations.get("kind") == "euler":
        formulas |= _gas(stored, axes, equations)
    if equations.get("kind") == "shallow_water":
        formulas |= _water(stored, axes, equations)
    if all(f"velocity_{axis}" in (*stored, *formulas) for axis in axes):
        formulas |= _motion(axes)
    shown = "surface" if "surface" in (*stored, *formulas) else stored[0]
    formulas["schlieren"] = lambda q: _length(q.derivative(shown, axis) for axis in range(len(axes)))
    formulas["level"] = lambda q: np.full(q.shape, float(q.level))
    return {name: formula for name, formula in formulas.items() if name not in stored}


def dry_depth(equations: Mapping[str, Any]) -> float:
    depth = equations.get("dry_depth")
    return depth if isinstance(depth, int | float) else _DRY_DEPTH


def _gas(stored: Sequence[str], axes: str, equations: Mapping[str, Any]) -> dict[str, Formula]:
    def velocity(axis: str, q: Blocks) -> Reals:
        return q[f"momentum_{axis}"] / q["density"]

    def momentum(axis: str, q: Blocks) -> Reals:
        return q["density"] * q[f"velocity_{axis}"]

    def kinetic(q: Blocks) -> Reals:
        return 0.5 * q["density"] * sum(q[f"velocity_{axis}"] ** 2 for axis in axes)

    if not _either(stored, axes, "density") or not {"pressure", "energy"} & set(stored):
        return {}
    gamma = equations["gamma"]
    return {
        **{f"velocity_{axis}": partial(velocity, axis) for axis in axes},
        **{f"momentum_{axis}": partial(momentum, axis) for axis in axes},
        "pressure": lambda q: (gamma - 1) * (q["energy"] - kinetic(q)),
        "energy": lambda q: q["pressure"] / (gamma - 1) + kinetic(q),
        "mach": lambda q: q["speed"] / np.sqrt(gamma * q["pressure"] / q["density"]),
    }


def _water(stored: Sequence[str], axes: str, equations: Mapping[str, Any]) -> dict[str, Formula]:
    def velocity(axis: str, q: Blocks) -> Reals:
        return np.where(q["depth"] > dry, q[f"momentum_{axis}"] / q["depth"], 0.0)

    def momentum(axis: str, q: Blocks) -> Reals:
        return q["depth"] * q[f"velocity_{axis}"]

    if not _either(stored, axes, "depth") or "bed" not in stored:
        return {}
    dry, gravity = dry_depth(equations), equations.get("gravity", 9.81)
    return {
        **{f"velocity_{axis}": partial(velocity, axis) for axis in axes},
        **{f"momentum_{axis}": partial(momentum, axis) for axis in axes},
        "surface": lambda q: q["bed"] + q["depth"],
        "froude": lambda q: np.where(q["depth"] > dry, q["speed"] / np.sqrt(gravity * q["depth"]), 0.0),
    }


def _motion(axes: str) -> dict[str, Formula]:
    def curl(a: int, b: int, q: Blocks) -> Reals:
        return q.derivative(f"velocity_{axes[b]}", a) - q.derivative(f"velocity_{axes[a]}", b)

    formulas: dict[str, Formula] = {"speed": lambda q: _length(q[f"velocity_{axis}"] for axis in axes)}
    if len(axes) == 2:
        formulas["vorticity"] = partial(curl, 0, 1)
    if len(axes) == 3:
        formulas["vorticity"] = lambda q: _length(q[f"vorticity_{axis}"] for axis in axes)
        formulas |= {f"vorticity_{axes[a]}": partial(curl, (a + 1) % 3, (a + 2) % 3) for a in range(3)}
    return formulas


def _either(stored: Sequence[str], axes: str, mass: str) -> bool:
    """Whether the file holds a mass, and a velocity or a momentum along every axis."""
    return mass in stored and all(f"velocity_{axis}" in stored or f"momentum_{axis}" in stored for axis in axes)


def _length(components: Iterable[Reals]) -> Reals:
    return np.sqrt(sum(component**2 for component in components))
