"""The units that a case names under output.units, and those that follow from them. They are labels alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from amr.analysis.derived import is_water, per_volume_names
from amr.analysis.magnetic import CURRENTS
from amr.storage.gas import DIV_B, MAGNETIC, face_slopes
from amr.storage.tree import CURVATURES, GEOGRAPHIC

_HEIGHTS = ("depth", "bed", "surface", "max_depth", "max_surface", "start_surface", "infiltrated")
_SI = {"length": "m", "time": "s"}
_DEGREES = {"x": "degrees_east", "y": "degrees_north"}


@dataclass(frozen=True)
class Unit:
    """A product of powers of the user's labels. If one of them was not given, it is unknown and has no text."""

    powers: tuple[tuple[str | None, float], ...] = ()

    def __mul__(self, other: "Unit") -> "Unit":
        powers = dict(self.powers)
        for label, power in other.powers:
            powers[label] = 1 if label is None else powers.get(label, 0) + power
        return Unit(tuple(item for item in powers.items() if item[1]))

    def __pow__(self, exponent: float) -> "Unit":
        return Unit(tuple((label, power * exponent) for label, power in self.powers))

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1

    def __str__(self) -> str:
        """As in kg/(m s^2)."""
        powers = {label: power for label, power in self.powers if label is not None}
        if not powers or len(powers) < len(self.powers):
            return ""
        if list(powers.values()) == [1]:
            return next(iter(powers))
        above = [_factor(label, power) for label, power in powers.items() if power > 0]
        below = [_factor(label, -power) for label, power in powers.items() if power < 0]
        divisor = f"({' '.join(below)})" if len(below) > 1 else "".join(below)
        return "/".join(filter(None, [" ".join(above) or "1", divisor]))


UNKNOWN, NUMBER = Unit(((None, 1),)), Unit()


class UnitLabels:
    """Of a stored case, given as its tables. A name's own unit comes before the one that would follow.

    On the globe, and wherever `infer` is set, water under the Earth's gravity is known to be in metres and seconds.
    """

    def __init__(
        self,
        case: Mapping[str, Any],
        dimensions: int,
        first_field: str,
        coordinates: str = "cartesian",
        infer: bool = False,
        is_magnetised: bool = False,
    ) -> None:
        self.output: Mapping[str, Any] = case.get("output", {})
        self.is_geographic, labels = coordinates == GEOGRAPHIC, self.output.get("units", {})
        if (infer or self.is_geographic) and _is_si(case.get("equations", {}), labels):
            labels = _SI | labels
        self.given = {name: Unit(((str(label), 1),)) for name, label in labels.items()}
        self.length, self.time, mass = (self.given.pop(base, UNKNOWN) for base in ("length", "time", "mass"))
        self.volume, self.first_field = self.length ** (dimensions + CURVATURES.get(coordinates, 0)), first_field
        equations = case.get("equations", {})
        self.per_volume = per_volume_names(equations)
        # A user's class that extends the gas has its keys.
        is_gas = equations.get("kind") in ("euler", "mhd") or ("gamma" in equations and first_field == "density")
        self.fields = self._water() if is_water(equations) else self._gas(mass) if is_gas else {}
        if is_magnetised or equations.get("kind") == "mhd":
            self.fields = self._magnetic() | self.fields
        velocity = self.field("velocity_x")
        self.fields = (
            dict.fromkeys(("vorticity", *_along_axes("vorticity")), velocity / self.length)
            | {"speed": velocity, "level": NUMBER}
            | {"schlieren": self.field("surface" if is_water(equations) else first_field) / self.length}
            | self.fields
        )

    def axis(self, name: str) -> Unit:
        """Of x, y or z."""
        return Unit(((_DEGREES[name], 1),)) if self.is_geographic else self.length

    def field(self, name: str) -> Unit:
        """An expression's is unknown."""
        return self.given.get(name, self.fields.get(name, UNKNOWN))

    def total(self, field: str) -> Unit:
        """Of a conserved field's integral, and of its books. A tracer is conserved as its mass per volume."""
        return self.field(self.per_volume.get(field, field)) * self.volume

    def integral(self, name: str) -> Unit:
        """Of one that the case names. It follows only if its expression is a single field."""
        return self.given.get(name, self.field(str(self.output["integrals"][name]).strip()) * self.volume)

    def section(self, name: str) -> Unit:
        """Of the rate at which the first field crosses it."""
        return self.given.get(name, self.total(self.first_field) / self.time)

    def _water(self) -> dict[str, Unit]:
        velocity, depth = self.length / self.time, self.given.get("depth", self.length)
        return (
            dict.fromkeys(_HEIGHTS, self.length)
            | dict.fromkeys((*_along_axes("velocity"), "max_speed"), velocity)
            | dict.fromkeys((*_along_axes("momentum"), "max_hazard"), depth * velocity)
            | dict.fromkeys(("arrival_time", "peak_time", "wet_duration"), self.time)
            | {"froude": NUMBER}
        )

    def _gas(self, mass: Unit) -> dict[str, Unit]:
        velocity, density = self.length / self.time, self.given.get("density", mass / self.length**3)
        return (
            dict.fromkeys(("density", "equilibrium_density"), density)
            | {name: density * self.given.get(tracer, NUMBER) for tracer, name in self.per_volume.items()}
            | dict.fromkeys(_along_axes("velocity"), velocity)
            | dict.fromkeys(_along_axes("momentum"), density * velocity)
            | {"potential": velocity**2}
            | {"angular_momentum": density * velocity * self.length}
            | dict.fromkeys(("pressure", "energy", "equilibrium_pressure"), density * velocity**2)
            | dict.fromkeys(("mach", *self.per_volume), NUMBER)
        )

    def _magnetic(self) -> dict[str, Unit]:
        """B^2 / 2 is a pressure. A name that the case defines for itself has no unit that follows."""
        pressure, own = self.field("pressure"), self.output.get("fields", {})
        field = self.given.get("magnetic_field", pressure**0.5)
        units = (
            dict.fromkeys(("magnetic_field", *MAGNETIC, *face_slopes("xyz")), field)
            | dict.fromkeys(("current", *CURRENTS), self.given.get("current", field / self.length))
            | {DIV_B: field / self.length, "magnetic_pressure": pressure}
            | {"alfven_speed": self.field("velocity_x"), "beta": NUMBER}
        )
        return {name: unit for name, unit in units.items() if name not in own}


def titled(name: str, unit: Unit) -> str:
    """As in depth [m]."""
    return f"{name} [{unit}]" if str(unit) else name


def _is_si(equations: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    gravity = equations.get("gravity", 9.81)
    on_earth = is_water(equations) and isinstance(gravity, int | float) and 9.7 < gravity < 9.9
    return on_earth and all(labels.get(base, unit) == unit for base, unit in _SI.items())


def _along_axes(stem: str) -> list[str]:
    return [f"{stem}_{axis}" for axis in (*"xyz", "phi")]


def _factor(label: str, power: float) -> str:
    text = f"({label})" if re.search(r"[\s/*^\d]", label) else label
    return text if power == 1 else f"{text}^{power:g}"
