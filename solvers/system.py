"""A set of equations together with its parts, which is what the rest of the solver works with.

Users name the attributes of their classes as they like, so nothing of ours is kept among them. It lies in a `Context`,
under a key that no attribute can have.
"""

import copy
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from solvers.subclassing import replaces

CONTEXT = "amr context"
MAGNETISED = "amr magnetised"  # the key that a class with a magnetic field has
MAGNETIC = ("magnetic_x", "magnetic_y", "magnetic_z")
SLOPES = tuple(f"{name}_slope" for name in MAGNETIC)  # a cell's faces hold its field -+ this


@dataclass(frozen=True)
class Terms:
    """What a case adds to its class of equations. Their formulas come from the site, as coefficients do."""

    rates: tuple[str, ...] = ()  # the conserved fields that have one
    cooling: bool = False  # whether a table is all that changes the energy
    diffusion: tuple[str, ...] = ()  # those of viscosity, conductivity, diffusivity and resistivity that are given
    equilibrium: bool = False
    self_gravity: bool = False
    soft: bool = False  # whether gamma is so near 1 that a shock can compress the gas many tens of times
    forcing: tuple[str, ...] = ()  # what acts on water besides its bed, friction and rain: see `solvers.forcing`
    sides: bool = False  # whether the books tell the domain's sides apart
    records: tuple[str, ...] = ()  # that follow the class's own: see `solvers.flood_records`

    @property
    def follow_fields(self) -> bool:
        """Whether a gas's stored state has records after its fields."""
        return self.equilibrium or self.self_gravity


@dataclass(frozen=True)
class Domain:
    """How a case's domain differs from an empty box of whole blocks."""

    curvature: int = 0  # the power of x to which a face's area is proportional: 1 in a cylinder, and 2 in a sphere
    swirl: int = 0  # the place of the velocity about the axis, if a gas has one
    solid: bool = False
    no_slip: bool = False  # on the solid
    padded: bool = False  # whether blocks reach past the upper sides
    geographic: bool = False  # whether x and y are the longitude and the latitude

    @property
    def is_curved(self) -> bool:
        return self.curvature > 0 or self.geographic

    @property
    def curved_axis(self) -> int:
        """Along which cells differ in volume, if any do."""
        return int(self.geographic)


@dataclass(frozen=True)
class Context:
    parts: dict[str, type["Part"]]  # predictor, sources, bounds, transfer, boundaries, records and scales
    coefficients: tuple[str, ...]  # those that the case gives
    site: Any = None  # where and when a method is being asked
    values: SimpleNamespace = field(default_factory=SimpleNamespace)  # of the scales
    terms: Terms = Terms()
    domain: Domain = Domain()
    shares: Any = None  # of a cell's children in its fluid, in a transfer where they differ: see `solvers.shares`


class System:
    """Has the context's members and each part as attributes, and the equations' own besides."""

    _data_oriented = True  # so that device code may name it

    def __init__(self, equations: Any) -> None:
        self.equations, self.context = equations, vars(equations)[CONTEXT]

    def __getattr__(self, name: str) -> Any:
        if name in self.context.parts:
            return self.context.parts[name](self)
        return getattr(self.context if name in vars(self.context) else self.equations, name)

    @property
    def is_magnetic(self) -> bool:
        return is_magnetic(self.equations)

    @property
    def field_place(self) -> int:
        """Where the magnetic field starts in a state, or 0 if there is none."""
        return int(self.fields.index(MAGNETIC[0])) if self.is_magnetic else 0

    def varied(self, **context: Any) -> "System":
        """A copy, with some members of the context changed."""
        equations = copy.copy(self.equations)
        vars(equations)[CONTEXT] = replace(self.context, **context)
        return System(equations)

    def on_face(self, axis: int, side: int) -> "System":
        """The same system on the lower (-1) or upper (1) face of the cell."""
        return self.varied(site=self.site.on_face(axis, side))

    def replaces(self, *methods: str) -> bool:
        return replaces(self.equations, *methods)

    def variables(self) -> list[tuple[Any, str]]:
        """The numbers that device code reads from memory, each as its holder and its name there."""
        own = [(self.equations, name) for name in self.parameters]
        return own + [(self.scales.holder(name), name) for name in (*self.scales.measured, *self.scales.given)]

    def compiled_in(self) -> tuple[Any, ...]:
        """Its classes, and all of its values but those."""
        variable = {(id(holder), name) for holder, name in self.variables()} | {(id(self.equations), CONTEXT)}
        fixed = [
            {name: value for name, value in vars(holder).items() if (id(holder), name) not in variable}
            for holder in (self.equations, self.values)
        ]
        names = [name for _, name in self.variables()]
        settings = self.parts, self.coefficients, self.terms, self.domain
        return type(self.equations), *settings, fixed, names, self.scales.signature()


def is_magnetic(equations: Any) -> bool:
    return hasattr(equations, MAGNETISED)


def after_velocity(equations: Any) -> int:
    """The place in a state that follows the first field and the velocity: a gas's pressure, or water's surface."""
    return 4 if is_magnetic(equations) else int(equations.dimensions) + 1


class Part:
    """One concern of the solver's, for one kind of equations. It has no state: a new one is made at each use."""

    _data_oriented = True

    def __init_subclass__(cls) -> None:
        for name, own in vars(cls).items():
            on_device = hasattr(getattr(super(cls, cls), name, None), "_is_taichi_function")
            if on_device and callable(own) and not hasattr(own, "_is_taichi_function"):
                raise TypeError(f"{cls.__name__}.{name} runs on the device, so it needs @ti.func")

    def __init__(self, system: System) -> None:
        self.system, self.dimensions = system, system.dimensions
