"""Whole cases drawn from a seed, and the same case as it looks mirrored, with its axes swapped or in other units.

A case is drawn on a unit box, with speeds near 1 and a gravity of 1, in expressions of {x}, {y}, {z} and {t}. Its
family fixes what is compiled in, so that many cases share a kernel: a coefficient that is off keeps its form, times 0.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import tomli_w

AXES = "xyz"
CLASSES = Path(__file__).parent / "user_classes.py"
GAUGE = 0.4137  # along each axis
CORNER, DEGREES = (170, 20), 30  # of a case on the globe, and its unit of length there
ODD_IN_X = ("velocity_x", "magnetic_x", "vector_potential_y", "vector_potential_z")
OTHER_TRACERS = ("ash", "dust", "salt", "soot")


@dataclass(frozen=True)
class Family:
    kind: str
    dimensions: int
    precision: str = "float64"
    plain: bool = False  # no coefficients, tracers, parts or regions: the kernel of the benchmarks
    crowded: bool = False  # the dye comes after so many other tracers that it is stepped in a later pass
    # Of "rates", "diffusion", "equilibrium", "isothermal", "weno", "steered", "hydrology", "rivers" and "gravitating".
    terms: tuple = ()
    domain: tuple = ()  # of "solid", "padded", "cylindrical", "spherical" and "geographic"

    @property
    def coordinates(self):
        return next((name for name in self.domain if name not in ("solid", "padded")), "cartesian")

    @property
    def swirls(self):
        return self.is_gas and "cylindrical" in self.domain

    @property
    def is_water(self):
        return self.kind in ("shallow_water", "Darcy")

    @property
    def is_gas(self):
        return self.kind in ("euler", "Relaxing", "mhd")

    @property
    def is_magnetic(self):
        return self.kind == "mhd"

    @property
    def is_measured(self):
        """Whether it has integrals, sections and gauges between root steps."""
        return bool(self.terms) or self.kind in ("Darcy", "Traffic", "advection") or self.precision == "float32"

    @property
    def first_field(self):
        return "depth" if self.is_water else "density" if self.is_gas else "value"

    def __str__(self):
        words = ["plain"] * self.plain + ["crowded"] * self.crowded + [self.kind, f"{self.dimensions}D", self.precision]
        return " ".join([*words, *self.terms, *self.domain])


@dataclass(frozen=True)
class View:
    """How a drawn case is written down."""

    order: tuple = (0, 1, 2)  # the drawn axis that each of x, y and z stands for
    length: float = 1.0
    time: float = 1.0
    density: float = 1.0
    datum: float = 0.0
    mirrored: bool = False  # the domain goes on through the lower side of the first axis, as its mirror image
    flipped: bool = False  # the first axis runs the other way

    def unit(self, name):
        speed, name = self.length / self.time, name.partition("_")[0]
        units = {"velocity": speed, "density": self.density, "pressure": self.density * speed**2}
        units["temperature"], units["magnetic"] = speed**2, self.density**0.5 * speed
        units["vector"] = units["magnetic"] * self.length
        return (units | dict.fromkeys(("depth", "surface", "bed"), self.length)).get(name, 1.0)


@dataclass
class Drawn:
    family: Family
    cells: list
    sizes: list
    levels: int
    end: float
    initial: dict
    sides: list  # for each axis, the parts of its lower and its upper side
    regions: list
    refine: dict
    cfl: float
    coefficients: dict = field(default_factory=dict)  # numbers
    inner: float = 0.0  # the least x, over the size along x
    solid: str | None = None

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def parts(self):
        return [part for pair in self.sides for side in pair for part in side]

    @property
    def kinds(self):
        """Where no part applies, a side is outflow."""
        kinds = {part.get("kind", "discharge" if "discharge" in part else "prescribed") for part in self.parts}
        return kinds | {"outflow" for pair in self.sides for side in pair if "where" in side[-1]}

    def text(self, view=View()):
        order, dimensions = [axis for axis in view.order if axis < len(self.cells)], len(self.cells)
        named = {AXES[drawn]: AXES[n] for n, drawn in enumerate(order)}
        symbols = {"t": f"(t / {view.time!r})"}
        for drawn, name in named.items():
            along = f"abs({name})" if view.mirrored and drawn == "x" else name
            symbols[drawn] = f"({along} / {view.length * self.sizes[AXES.index(drawn)]!r})"
        if self.inner or view.flipped:
            symbols["x"] = f"(1 - {symbols['x']})" if view.flipped else f"({symbols['x']} - {self.inner})"

        if globe := self.family.coordinates == "geographic":
            symbols |= {a: f"(({a} - {CORNER[n]}) / {DEGREES * self.sizes[n]!r})" for n, a in enumerate("xy")}

        def fields(table, along_x):
            written = {}
            for name, value in table.items():
                if name in ("kind", "where"):
                    written[name] = value.format(**symbols)
                    continue
                if name == "rating":
                    written[name] = [[z * view.length + view.datum, q * view.length**3 / view.time] for z, q in value]
                    continue
                if name == "pressure" and "isothermal" in self.family.terms:
                    continue
                value = f"({str(value).format(**symbols)}) * {view.unit(name)!r}"
                if name == "discharge":
                    value += f" * {view.length ** (dimensions + 1) / view.time * (1 + (view.mirrored and along_x))!r}"
                if name in ("surface", "bed"):
                    value += f" + {view.datum!r}"
                if name in ODD_IN_X and view.mirrored:
                    value += f" * where({named['x']} < 0, -1, 1)"
                if name in ODD_IN_X and view.flipped:
                    value += " * -1"
                if name.startswith("vector_potential") and sum(a > b for a, b in combinations(order, 2)) % 2:
                    value += " * -1"  # a curl changes sign with the axes' handedness
                written[name[:-1] + named.get(name[-1], name[-1]) if name[-2:-1] == "_" else name] = value
            return written

        boundary = {}
        for axis, pair in enumerate(self.sides):
            for end, side in zip(("lower", "upper"), pair[:: -1 if view.flipped and axis == 0 else 1], strict=True):
                parts = pair[1] if view.mirrored and axis == 0 else side
                boundary[f"{named[AXES[axis]]}_{end}"] = [fields(part, axis > 0) for part in parts]
        doubled = [view.mirrored and axis == 0 for axis in order]
        upper = [self.sizes[axis] * view.length for axis in order]
        mesh = {
            "lower": [-size * both for size, both in zip(upper, doubled, strict=True)],
            "upper": upper,
            "cells": [self.cells[axis] * (1 + both) for axis, both in zip(order, doubled, strict=True)],
            "block": block_of(self.family),
            "max_level": self.levels,
        }
        if globe:
            upper = [first + DEGREES * size for first, size in zip(CORNER, self.sizes, strict=True)]
            mesh |= {"coordinates": "geographic", "lower": CORNER, "upper": upper}
            mesh["radius"] = view.length / np.radians(DEGREES).item()
        elif self.family.coordinates != "cartesian":
            mesh["coordinates"], shift = self.family.coordinates, self.inner * upper[0]
            mesh["lower"][0], upper[0] = shift, shift + upper[0]
            boundary = {key: side for key, side in boundary.items() if key != "x_lower" or self.inner}
        if self.solid:
            mesh["solid"] = self.solid.format(**symbols)
            boundary |= {"solid": "no_slip"} if "diffusion" in self.family.terms else {}
        regions = [region | {"where": region["where"].format(**symbols)} for region in self.regions]
        document = {
            "name": "drawn",
            "equations": self.equations(view, order),
            "scheme": {"reconstruction": "weno" if "weno" in self.family.terms else "linear"},
            "mesh": mesh,
            "initial": fields(self.initial, False),
            "boundary": boundary,
            "refine": self.refine | {"regions": regions},
            "time": {"end": self.end * view.time, "cfl": self.cfl},
            "compute": {"precision": self.family.precision},
        }
        if self.family.is_measured:
            document["output"] = self.measures(view, mesh)
        if "hydrology" in self.family.terms:
            document["equations"] |= self.hydrology(view, mesh, symbols)
            document["output"]["sections"]["side"] = "x_upper"
            document["output"]["integrals"]["spin"] = "vorticity^2"
        if "steered" in self.family.terms:
            swift = {"where": f"speed > {self.coefficients['swift'] * view.unit('velocity')!r}", "min_level": 1}
            fields = ["surface", "froude"] if self.family.is_water else ["density", "temperature", "mach"]
            document["refine"] |= {"fields": [*fields, "vorticity"], "regions": [swift, *regions]}
        if "gravitating" in self.family.terms:
            document["equations"]["self_gravity"] = self.own_gravity(view)
            document["refine"]["jeans"] = 4
        if "equilibrium" in self.family.terms:
            document["equations"]["equilibrium"] = fields(self.atmosphere(), False)
        return tomli_w.dumps(document)

    def measures(self, view, mesh):
        """A gauge, and a section across x that lies on no face."""
        first, lower, upper = self.family.first_field, np.array(mesh["lower"]), np.array(mesh["upper"])
        place = (lower + GAUGE * (upper - lower)).tolist()
        if view.flipped:
            place[0] = upper[0].item() - place[0]
        ends = [[place[0], *corner[1:].tolist()] for corner in (lower, upper)]
        moving = {"motion": f"{first} * speed^2"} if first != "value" else {}
        return {
            "gauge_every": self.end * view.time / 37,
            "gauges": {"gauge": place},
            "sections": {"section": ends[: len(lower)]},
            "fields": {"roughness": "schlieren^2"},
            "integrals": {"moment": f"x * {first}", "rough": "roughness"} | moving,
        }

    def hydrology(self, view, mesh, symbols):
        """The structures lie around the gauge, where there is no solid."""
        given, speed = self.coefficients["hydrology"], view.unit("velocity")
        lower, upper = np.array(mesh["lower"]), np.array(mesh["upper"])
        ends = [(lower + (GAUGE + np.array([side, 0])) * (upper - lower)).tolist() for side in (-0.13, 0.13)]
        near = f"hypot({{x}} - {GAUGE}, {{y}} - {GAUGE}) < {given['reach']}".format(**symbols)
        flows = [f"{flow * view.length**2 * speed!r} * (1 + sin(9 * {symbols['t']}))" for flow in given["flows"]]
        pipe = {
            "from": ends[0],
            "to": ends[1],
            "diameter": given["bore"] * view.length,
            "manning": 0,
            "flap": given["flap"],
        }
        soil = {"conductivity": given["soaking"] * speed, "suction": 0.02 * view.length, "deficit": 0.3}
        return {
            "coriolis": given["coriolis"] / view.time,
            "wind": [given["wind"] * speed, 0.1 * speed],
            "wind_drag": 0.002,
            "air_pressure": f"{given['low'] * 1025 * speed**2!r} * sin(3 * {symbols['y']} - {symbols['t']})",
            "infiltration": soil,
            "inlets": [{"where": near, "discharge": flows[0]}, {"at": ends[1], "discharge": flows[1]}],
            "culverts": [pipe],
        }

    def own_gravity(self, view):
        """Walls hold the gas alone, so that any sides will do."""
        wraps = all(lower[0].get("kind") == "periodic" for lower, _ in self.sides)
        table = {"constant": self.coefficients["newton"] / view.density / view.time**2, "symmetry": []}
        return table | {"boundary": "periodic" if wraps else "isolated"}

    def atmosphere(self):
        """Isothermal, with a pressure that equals its density. It has no weight along a periodic axis."""
        weights = (
            f"{g * size!r} * {{{axis}}}" for g, size, axis in zip(self.gravity(), self.sizes, AXES, strict=False)
        )
        return dict.fromkeys(("density", "pressure"), f"exp({' + '.join(weights)})")

    def gravity(self):
        held = "equilibrium" in self.family.terms
        pairs = zip(self.coefficients["vector"], self.sides, strict=True)
        return [g * (not held or lower[0].get("kind") != "periodic") for g, (lower, _) in pairs]

    def terms(self, view):
        """Rates that keep every field within its bounds, and coefficients that depend on the state."""
        given, table, heat = self.coefficients, {}, view.unit("temperature")
        rate, isothermal = given.get("stiff_rate", 0) / view.time, "isothermal" in self.family.terms
        if "rates" in self.family.terms and self.family.is_gas:
            table["rates"] = {"dye": f"-{rate!r} * density * dye^2"}
            table["rates"] |= {} if isothermal else {"energy": f"{rate!r} * density * ({heat!r} - temperature)"}
        elif "rates" in self.family.terms:
            table["rates"] = {"momentum_x": f"-{rate!r} * momentum_x", "momentum_y": f"-{rate!r} * momentum_y"}
        if "diffusion" in self.family.terms:
            sizes = [size * view.length**2 / view.time for size in given["diffusion"]]
            table |= {"viscosity": f"{sizes[0]!r} * density * sqrt(temperature / {heat!r})", "diffusivity": sizes[1]}
            table |= {} if isothermal else {"conductivity": f"{sizes[2]!r} * density"}
            if self.family.is_magnetic:
                table["resistivity"] = f"{sizes[1]!r} * {heat!r} / ({heat!r} + temperature)"
        return table

    def equations(self, view, order):
        kind, given, acceleration = self.family.kind, self.coefficients, view.length / view.time**2
        table = {"kind": kind if kind.islower() else f"{CLASSES}:{kind}"}

        signs = [-1 if view.flipped else 1, 1, 1]

        def lasting(value, until=1e9):
            return f"{value!r} * (t < {until * view.time!r})"

        if self.family.is_water:
            table |= {"gravity": acceleration, "dry_depth": 1e-6 * view.length, "arrival_height": 1e-3 * view.length}
            table["manning"] = lasting(given["manning"] * view.time / view.length ** (1 / 3))
            table["rain"] = lasting(given["rain"] * view.length / view.time, given["rain_ends"])
        elif self.family.is_gas:
            isothermal = "isothermal" in self.family.terms
            table |= {"swirl": True} if self.family.swirls else {}
            table |= {"sound_speed": view.unit("velocity")} if isothermal else {"gamma": given["gamma"]}
            if not self.family.plain:
                table["tracers"] = [*OTHER_TRACERS * self.family.crowded, "dye"]
                table["gravity"] = [lasting(signs[n] * self.gravity()[n] * acceleration) for n in order]
            if "equilibrium" in self.family.terms:
                table["gravity"] = [f"{signs[n] * self.gravity()[n] * acceleration!r} * (x < 1e30)" for n in order]
        elif kind == "advection":
            table["velocity"] = [lasting(signs[n] * given["vector"][n] * view.length / view.time) for n in order]
        if kind in ("Relaxing", "Traffic"):
            table |= {"rate": given["rate"] / view.time, "pace": view.length / view.time}
        return table | self.terms(view)


def block_of(family):
    return 8 if family.dimensions == 1 or "weno" in family.terms else 4


class Dealer:
    """Draws the pieces of a case. Numbers have few digits, so that a failure is easy to read and to type again."""

    def __init__(self, family, seed):
        self.family, self.axes = family, AXES[: family.dimensions]
        self.components = AXES if family.is_magnetic else self.axes
        self.random = np.random.default_rng([seed, *str(family).encode()])
        self.inner = self.one_of(0.0, 0.0, 0.02, 1.5) if family.coordinates in ("cylindrical", "spherical") else 0.0
        self.ragged = (
            self.one_of("xz", "xyz") if "padded" in family.domain else ""
        )  # the axes that blocks do not divide

    def between(self, low, high):
        return float(f"{self.random.uniform(low, high):.4g}")

    def decades(self, low, high):
        return float(f"{10 ** self.random.uniform(low, high):.3g}")

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def patch(self, axes=None, moving=False):
        """A condition: a ball, a slab or a half space."""
        axes = self.axes if axes is None else axes
        offsets = [
            f"({{{a}}} - {self.between(0, 1)}" + f" - {self.between(-2, 2)} * {{t}}" * moving + ")" for a in axes
        ]
        slanted = " + ".join(f"{self.between(-1, 1)} * {offset}" for offset in offsets)
        ball = f"{' + '.join(offset + '^2' for offset in offsets)} < {self.between(0.05, 0.4)}^2"
        return self.one_of(ball, ball, f"{slanted} > 0", f"abs({slanted}) < {self.between(0.02, 0.15)}")

    def ripples(self, height, fastest=12):
        waves = (f"sin({self.between(1, fastest)} * {{{axis}}} + {self.between(0, 6)})" for axis in self.axes)
        return f"{height} * {' * '.join(waves)}"

    def hump(self, height):
        squares = " + ".join(f"({{{axis}}} - {self.between(0.2, 0.8)})^2" for axis in self.axes)
        return f"{height} * exp(-({squares}) / {self.between(0.05, 0.2)}^2)"

    def terrain(self):
        """Mostly between -0.3 and 0.3."""
        terms = [f"{self.between(-0.4, 0.4)} * ({{{axis}}} - 0.5)" for axis in self.axes]
        terms.append(self.ripples(self.decades(-2.5, -0.6)))
        terms += [self.ripples(self.decades(-2.5, -1.3), 150)] * self.chance(0.5)
        terms += [f"{self.between(-0.2, 0.3)} * ({self.patch()})"] * self.chance(0.4)
        return self.one_of(*[" + ".join(terms)] * 9, "-0.1")

    def two_states(self, value):
        return f"where({self.patch()}, {value()}, {value()})"

    def state(self):
        """Fields for a boundary. Half of them vary along it, with no regard for a period."""
        shape = self.one_of("1", f"(0.7 + {self.ripples(0.3)})")
        if self.family.is_water:
            tide = {"surface": f"{self.between(-0.05, 0.1)} * sin({self.between(1, 9)} * {{t}}) * {shape}"}
            return self.one_of(tide, tide, {"depth": f"{self.between(0.01, 0.2)} * {shape}"})
        if self.family.is_gas:
            gas = {"density": self.decades(-1, 1), "pressure": self.decades(-1, 0.5), "dye": self.between(0, 1)}
            gas |= {f"velocity_{axis}": self.between(-2, 2) for axis in self.components}
            gas |= {f"magnetic_{axis}": self.between(-1, 1) for axis in AXES * self.family.is_magnetic}
            gas |= {"velocity_phi": f"{self.between(-2, 2)} * {{x}}"} if self.family.swirls else {}
            return {name: f"{value} * {shape}" for name, value in gas.items()}
        return {"value": f"{self.between(0, 1)} * {shape}"}

    def part(self, kinds, along):
        kind = self.one_of(*kinds)
        if kind == "no_slip":
            kind, along = self.one_of("wall", kind, kind), along * (not self.family.is_magnetic)
            wall = {f"velocity_{axis}": self.between(-1, 1) for axis in along if kind != "wall" and self.chance(0.5)}
            if self.family.swirls and kind != "wall":
                wall["velocity_phi"] = f"{self.between(-1, 1)} * {{x}}"
            heated = "isothermal" not in self.family.terms and self.chance(0.5)
            return {"kind": kind} | wall | ({"temperature": self.decades(-0.5, 0.5)} if heated else {})
        if kind == "discharge":
            rate, start = self.decades(-3, -1.5), self.between(0, 0.2)
            return {"discharge": self.one_of(f"{rate}", f"{rate} * ({{t}} > {start})")}
        if kind in ("prescribed", "open"):
            return self.state() | {"kind": "open"} if kind == "open" else self.state()
        return {"kind": kind}

    def sides(self, kinds=None):
        if kinds is None:
            kinds = ["wall", "wall", "outflow", "outflow"] + ["outlet", "open", "prescribed"] * (not self.family.plain)
            kinds += ["discharge"] * self.family.is_water
            kinds += ["no_slip"] * 3 * ("diffusion" in self.family.terms)
        kinds = [kind for kind in kinds if kind != "open" or "equilibrium" not in self.family.terms]
        kinds = [kind for kind in kinds if kind != "discharge" or "solid" not in self.family.domain]
        sides = []
        for axis in self.axes:
            along, pair = self.axes.replace(axis, ""), []
            for _ in range(2):
                side = [self.part(kinds, along)]
                if along and not self.family.plain and self.chance(0.35):
                    low = self.between(0.1, 0.8)
                    where = f"{low} < {{{self.one_of(*along)}}} < {low + self.between(0.02, 0.3):.4g}"
                    rest = self.part([kind for kind in kinds if kind != "discharge"], along)
                    side = [side[0] | {"where": where}, rest]
                pair.append(side)
            curved = {"cartesian": "", "geographic": "y"}.get(self.family.coordinates, "x")
            may_wrap = axis not in self.ragged + curved
            sides.append([[{"kind": "periodic"}]] * 2 if self.chance(0.15) and may_wrap else pair)
        if self.family.coordinates in ("cylindrical", "spherical") and not self.inner:
            sides[0][0] = [{"kind": "wall"}]
        return sides

    def regions(self, levels, end):
        regions = []
        for _ in range(0 if self.family.plain else self.random.integers(3)):
            where = self.patch(moving=self.chance(0.4))
            where += f" and {{t}} {self.one_of('<', '>')} {self.between(0, end)}" * self.chance(0.5)
            regions.append(
                {"where": where, self.one_of("min_level", "min_level", "max_level"): self.one_of(*range(levels + 1))}
            )
        return regions

    def initial(self):
        still = self.chance(0.4)
        velocity = {
            f"velocity_{axis}": 0 if still else self.two_states(lambda: self.between(-3, 3)) for axis in self.components
        }
        if self.family.is_water:
            current = {name: f"0.1 * {value}" for name, value in velocity.items()}
            levels = (
                {"surface": self.hump(self.decades(-3, -1))},
                {"surface": self.two_states(lambda: self.between(-0.2, 0.2))},
            )
            depths = (
                {"depth": 0},
                {"depth": self.decades(-4, -1)},
                {"depth": f"{self.decades(-2, -0.5)} * ({self.patch()})"},
            )
            return {"bed": self.terrain()} | self.one_of(*levels, levels[0], *depths) | current
        if self.family.is_gas:
            lowest = self.one_of(-1, -3) if self.family.precision == "float64" else -1
            gas = {name: self.two_states(lambda: self.decades(lowest, 0.5)) for name in ("density", "pressure")}
            gas |= {name: self.hump(self.decades(-2, 2)) for name in OTHER_TRACERS * self.family.crowded}
            if self.family.swirls:
                gas["velocity_phi"] = f"{{x}} * {self.two_states(lambda: self.between(-3, 3))}"
            gas |= self.magnetic_field() if self.family.is_magnetic else {}
            return gas | velocity | ({} if self.family.plain else {"dye": self.one_of(self.patch(), self.hump(1))})
        return {"value": self.one_of(self.two_states(lambda: self.between(0, 1)), self.hump(1))}

    def magnetic_field(self):
        """Sheets and waves in components that do not vary along themselves, and loops that keep clear of the sides."""
        strength, field = self.decades(-2, 0.3), {}
        for axis in AXES:
            across, sizes = self.axes.replace(axis, ""), [self.between(-1, 1) for _ in range(2)]
            shapes = (
                [f"where({self.patch(across)}, {sizes[0]}, {sizes[1]})", f"sin(7 * {{{across[0]}}})"] if across else []
            )
            field[f"magnetic_{axis}"] = f"{strength} * {self.one_of(0, sizes[0], *shapes)}"
            squares = " + ".join(f"({{{along}}} - {self.between(0.35, 0.65)})^2" for along in self.axes)
            loop = f"{strength} * {self.between(-1, 1)} * max(0, {self.between(0.1, 0.3)} - sqrt({squares}))"
            field |= {f"vector_potential_{axis}": loop} if self.chance(0.5) else {}
        return field

    def case(self):
        dimensions, block = self.family.dimensions, block_of(self.family)
        cells = [block * int(self.random.integers(*{1: (2, 9), 2: (2, 6), 3: (2, 4)}[dimensions])) for _ in self.axes]
        levels = int(self.random.integers({1: 5, 2: 3, 3: 2}[dimensions]))
        end = {1: 0.3, 2: 0.12, 3: 0.06}[dimensions] * (12 if self.family.is_water else 1 if self.family.is_gas else 4)
        end = self.between(0.5 * end, end)
        if "diffusion" in self.family.terms and "solid" in self.family.domain:  # whose steps are many and dear
            levels, end = min(levels, 1), end / 4
        coefficients = {
            "gamma": self.one_of(1.4, 5 / 3, 1.1),
            "vector": [self.one_of(0.0, self.between(-2, 2)) for _ in self.axes],
            "manning": self.one_of(0.0, self.decades(-2, -1)),
            "rain": self.one_of(0.0, self.decades(-4, -2)),
            "rain_ends": self.between(0.1 * end, 1.5 * end),
            "rate": self.decades(-1, 2),
        }
        if self.family.terms:
            coefficients |= {"stiff_rate": self.decades(-1, 5), "diffusion": [self.decades(-4, -0.5) for _ in range(3)]}
            cells = [max(2 * block, count // block // 2 * block) for count in cells] if dimensions > 1 else cells
        if "gravitating" in self.family.terms:
            coefficients["newton"] = self.decades(-1, 1)
        if "steered" in self.family.terms:
            coefficients["swift"] = self.decades(-1.5, 0.5)
        if "hydrology" in self.family.terms:
            flows = [self.one_of(1, -1) * self.decades(-5, -2) for _ in range(2)]
            coefficients["hydrology"] = {"flows": flows, "reach": self.decades(-2, -0.7), "flap": self.chance(0.3)}
            coefficients["hydrology"] |= {"bore": self.decades(-2, -1), "soaking": self.decades(-5, -1.5)}
            coefficients["hydrology"] |= {"coriolis": self.between(-5, 5), "wind": self.between(-20, 20)}
            coefficients["hydrology"]["low"] = self.decades(-4, -1.5)
            cells = [count + block for count in cells]
        refine = {"every": self.one_of(1, 2, block), "tolerance": self.one_of(0.01, 0.01, 0.05)}
        sizes = [self.between(0.7, 1.4) for _ in self.axes]
        pieces = self.initial(), self.sides(), self.regions(levels, end), refine, self.one_of(0.8, 0.8, 0.4, 1.0)
        if self.ragged:
            cells = [
                count - int(self.random.integers(1, block)) * (axis in self.ragged)
                for count, axis in zip(cells, self.axes, strict=True)
            ]
        if "rivers" in self.family.terms:
            pieces[1][0] = [
                [{"discharge": self.decades(-4, -2), "depth": self.decades(-2.5, -1)}],
                [{"rating": [[self.between(-0.3, 0), 0], [0.1, self.decades(-3, -1.5)], [1, 0.1]]}],
            ]
        solid = self.solid() if "solid" in self.family.domain else None
        return Drawn(self.family, cells, sizes, levels, end, *pieces, coefficients, self.inner, solid)

    def solid(self):
        """Bodies, plates and gaps of any size, which leave room for the gauge."""
        squares = " + ".join(f"({{{axis}}} - {GAUGE})^2" for axis in self.axes)
        step = " and ".join(f"{{{axis}}} > {self.one_of(0.5, 0.75, self.between(0.5, 0.9))}" for axis in self.axes)
        return f"(({self.patch()}) or ({self.one_of(step, self.patch())})) and {squares} > 0.2^2"

    def units(self):
        """Powers of two, which change no bit where the arithmetic is free of units."""
        length, time = 8.0 ** self.random.integers(-3, 5), 2.0 ** self.random.integers(-8, 9)
        density = 4.0 ** self.random.integers(-40, 40) if self.family.kind in ("euler", "mhd") else 1.0
        return View(length=float(length), time=float(time), density=float(density))
