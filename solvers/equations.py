"""A system of conservation laws, dq/dt + div f(q) = s(q), as its author writes it."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import taichi as ti

from solvers.boundaries import Boundaries
from solvers.bounds import Bounds
from solvers.hll import flux_hll, outer_speeds
from solvers.levels import Transfer
from solvers.predictor import Predictor
from solvers.records import Records
from solvers.released import PARTS, ReleasedNames, with_released_hooks
from solvers.scales import Ranges, Scales
from solvers.sources import Sources
from solvers.subclassing import built_in, merged_parts, offers
from solvers.system import CONTEXT, Context, Part, System
from solvers.types import Bool, Pair, State, Static

__all__ = ["DEVICE_METHODS", "Equations", "Ranges"]

DEFAULT_PARTS = {
    part.__name__.lower(): part for part in (Predictor, Sources, Bounds, Transfer, Boundaries, Records, Scales)
}
NAME_LISTS = ("fields", "primitive_fields", "positive_fields", "resting_fields", "refine_fields", "parameters")
DEVICE_METHODS = ("flux", "wave_speeds", "source", "primitive", "conserved", "admissible", "face_flux", "reflect")


class Equations(ReleasedNames):
    """A set of equations at one point. `q` is a vector of conserved values, and `w` one of primitive values.

    A subclass names its `fields` and gives `flux` and `wave_speeds`. Everything else has a default. So has each of its
    parts, which it may replace in its first line: `class Mine(Equations, predictor=MyPredictor)`.
    """

    _data_oriented = True  # so that device code may name the equations

    fields: tuple[str, ...] = ()  # the conserved ones
    primitive_fields: tuple[str, ...] = ()  # by default the same
    positive_fields: tuple[str, ...] = ()  # primitive fields that must stay above zero
    resting_fields: tuple[str, ...] = ()  # primitive fields that start at zero unless the case gives them
    refine_fields: tuple[str, ...] = ()  # primitive fields that steer refinement; by default all
    record_fields: tuple[str, ...] = ()  # stored after the conserved fields, and kept up by `Records.track`
    shown_fields: tuple[str, ...] = ()  # what snapshots and gauges hold; by default the primitive ones
    terrain_field: str | None = None  # a conserved field that never changes, and that finer levels see more finely
    riemann_solvers: ClassVar[tuple[str, ...]] = ("hll",)  # the first is the default
    parameters: tuple[str, ...] = ()  # numeric attributes that are read from memory, so that a change compiles nothing
    coefficient_names: tuple[str, ...] = ()  # functions of place and time that a case may give

    autonomous = False  # True promises that nothing but the state changes the wave speeds
    speeds_see_all = False  # True promises that no field can be infinite or NaN while the wave speeds are finite

    def __init_subclass__(cls, **keywords: Any) -> None:
        for name, value in (*keywords.items(), *vars(cls).items()):
            if Part in getattr(value, "__mro__", ())[1:] and (name in keywords) != (name in DEFAULT_PARTS):
                raise TypeError(f"{name} must stand in the class's first line, as one of {', '.join(DEFAULT_PARTS)}")
        setattr(cls, PARTS, {name: keywords.pop(name) for name in DEFAULT_PARTS if name in keywords})
        setattr(cls, PARTS, merged_parts(cls, PARTS))
        super().__init_subclass__(**keywords)

    def __init__(
        self, dimensions: int, riemann: str | None = None, coefficients: Sequence[str] = (), **settings: float
    ) -> None:
        self.dimensions, self.riemann = dimensions, riemann or self.riemann_solvers[0]
        self.primitive_fields = self.primitive_fields or self.fields
        self.refine_fields = self.refine_fields or self.primitive_fields
        self.shown_fields = self.shown_fields or self.primitive_fields
        context = Context(with_released_hooks(self), tuple(coefficients))
        vars(self).update({CONTEXT: context} | settings)
        vars(context.values).update(System(self).scales.defaults())
        self.check_class(settings)

    def check_class(self, settings: Mapping[str, float]) -> None:
        name, base = type(self).__name__, built_in(self)
        for attribute in NAME_LISTS:
            if isinstance(getattr(self, attribute), str):
                raise TypeError(f'{name}.{attribute} must be a tuple of names, such as ("u",) with its comma')
        if not self.fields or len(self.primitive_fields) != len(self.fields):
            raise ValueError(f"{name} needs `fields`, a tuple of names, and as many `primitive_fields` if it has any")
        for field in (*self.positive_fields, *self.resting_fields, *self.refine_fields):
            if field not in self.primitive_fields:
                raise ValueError(f"{name} names the field {field!r}, which is not among {self.primitive_fields}")
        for parameter in (*self.parameters, *settings):
            if parameter not in self.parameters or not isinstance(getattr(self, parameter, None), int | float):
                raise ValueError(f"{name}.{parameter} must be listed in `parameters` and have a number as its default")
        for method, member in (vars(Equations) | vars(base)).items():
            if callable(member) and isinstance(getattr(self, method), int | float):
                raise ValueError(f"{name}.{method} hides the method of that name in its base class. Rename it")
        own = [method for method in DEVICE_METHODS if getattr(type(self), method) is not getattr(Equations, method)]
        for method in ("flux", "wave_speeds"):
            if method not in own:
                raise TypeError(f"{name} has no method `{method}`")
        if ("primitive" in own) != ("conserved" in own):
            raise TypeError(f"{name} needs both `primitive` and `conserved`, or neither")
        for method in own + ["stiff_source"] * offers(self, "stiff_source"):
            if not getattr(getattr(self, method), "_is_taichi_function", False):
                raise TypeError(f"{name}.{method} runs on the device, so it needs @ti.func")

    @property
    def conserved_fields(self) -> tuple[str, ...]:
        return tuple(self.fields)

    @property
    def has_terrain(self) -> bool:
        return self.terrain_field is not None

    @property
    def has_walls(self) -> bool:
        return len(self.fields) == 1 or type(self).reflect is not Equations.reflect

    # Where and when a method is being asked. These serve in flux, wave_speeds, source and face_flux.

    @property
    def position(self) -> Any:
        return System(self).site.position()

    @property
    def time(self) -> Any:
        return System(self).site.time()

    def coefficient(self, name: str) -> Any:
        system = System(self)
        return system.site.coefficient(name) if name in system.coefficients else 0.0

    # The physics.

    def flux(self, w: State, axis: Static) -> State:
        """The flux of each conserved field along an axis."""
        raise NotImplementedError

    def wave_speeds(self, w: State, axis: Static) -> Pair:
        """The slowest and the fastest signal along an axis, with their signs."""
        raise NotImplementedError

    @ti.func
    def source(self, w: State) -> State:
        """The rate at which each conserved field is made."""
        return 0.0 * w

    @ti.func
    def primitive(self, q: State) -> State:
        return q

    @ti.func
    def conserved(self, w: State) -> State:
        return w

    @ti.func
    def admissible(self, w: State) -> Bool:
        """Whether the equations make sense at `w`. NaN fails every comparison, and so fails here."""
        good = True
        for field in ti.static(range(len(self.primitive_fields))):
            if ti.static(self.primitive_fields[field] in self.positive_fields):
                good &= w[field] > 0
        return good

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        """The Riemann solver. Where `careful` is set it must be one that keeps states admissible."""
        return flux_hll(self, left, right, outer_speeds(self, left, right, axis), axis)

    @ti.func
    def reflect(self, q: State, axis: Static) -> State:
        """The mirror image of `q` in a wall across an axis."""
        return q

    @ti.func
    def magnitude(self, w: State) -> State:
        """The size against which an error in each primitive field is judged."""
        scales = System(self).scales
        return abs(w) + 0.1 * ti.Vector([getattr(scales, size) for size in ti.static(scales.sizes)])


setattr(Equations, PARTS, DEFAULT_PARTS)
