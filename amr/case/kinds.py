"""The keys that each kind of equations takes under [equations], with their readers and defaults."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import solvers
from amr.case.domain import swirl
from amr.case.fields import bounded
from amr.case.names import check_names
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.case.terms import GAS_TERMS, TERMS
from amr.case.values import as_list, per_axis, real
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES
from amr.inputs import Raster, Series
from amr.support.limits import MAX_TRACERS

Coefficient: TypeAlias = Expression | Raster | Series

GAS_FIELDS = ("density", "pressure", "energy", *(f"{name}_{a}" for name in ("velocity", "momentum") for a in AXES))


@dataclass(frozen=True)
class Key:
    """A setting is an argument of the class. A coefficient varies in space or time, and a vector has one per axis."""

    read: Callable[[Any, Scope], Any]
    default: Any = None  # None leaves the key out
    is_coefficient: bool = False
    required: bool = False
    is_term: bool = False  # see `amr.case.terms`


def coefficient(value: Any, scope: Scope, least: float = -math.inf, along: str | None = None) -> Coefficient:
    """`along` is what the first of a table's two columns means unless the case says: "x" or "t"."""
    if not isinstance(value, dict):
        return bounded(value, scope, (*scope.axes, "t"), least)
    source = FileSource(value, scope, (*RASTER_KEYS, "along"))
    if "along" in source.options:
        along = source.options["along"]
    elif not source.file.has_two_columns:
        along = "x"
    elif along is None and scope.dimensions == 1:
        raise ValueError('names a table whose first column may be x or time. Add along = "x" or along = "t".')
    return source.raster(least) if along == "x" else source.series(least)


def rain(value: Any, scope: Scope) -> Coefficient:
    rate = coefficient(value, scope, least=0, along="t")
    return replace(rate, outside=0.0) if isinstance(rate, Series) else rate


def vector(value: Any, scope: Scope) -> tuple[Coefficient, ...]:
    return per_axis([value] if isinstance(value, dict) else value, scope, coefficient)


def tracer_names(value: Any, scope: Scope) -> tuple[str, ...]:
    names = as_list(value)
    if len(names) > MAX_TRACERS:
        raise ValueError(f"has {len(names)} entries, and the limit is {MAX_TRACERS}.")
    check_names(names, GAS_FIELDS)
    return tuple(names)


positive = partial(real, above=0)

KEYS: dict[type[solvers.Equations], dict[str, Key]] = {
    solvers.Euler: {
        "gamma": Key(partial(real, above=1), 1.4),
        "gravity": Key(vector, is_coefficient=True),
        "tracers": Key(tracer_names),
        "sound_speed": Key(positive),
        "swirl": Key(swirl),
        **{name: Key(read, is_term=True) for name, read in GAS_TERMS.items()},
    },
    solvers.ShallowWater: {
        **{
            name: Key(positive, getattr(solvers.ShallowWater, name))
            for name in ("gravity", "dry_depth", "arrival_height")
        },
        "manning": Key(partial(coefficient, least=0, along="x"), 0, is_coefficient=True),
        "rain": Key(rain, 0, is_coefficient=True),
    },
    solvers.Advection: {"velocity": Key(vector, is_coefficient=True, required=True)},
}


def keys_of(physics: solvers.Equations) -> dict[str, Key]:
    """The keys of the built-in kind that a class derives from, if any, and those that the class itself names."""
    keys = {name: Key(read, is_term=True) for name, read in TERMS.items()}
    inherited: tuple[str, ...] = ()
    if base := next((base for base in type(physics).__mro__ if base in KEYS), None):
        plain = base(physics.dimensions)
        inherited = (*plain.parameters, *plain.coefficient_names)
        for name, key in KEYS[base].items():
            given = name in plain.parameters or (name == "tracers" and getattr(physics, name))
            keys[name] = replace(key, default=getattr(physics, name)) if given else key
    own = {name: Key(real, getattr(physics, name)) for name in physics.parameters}
    own |= {name: Key(coefficient, 0, is_coefficient=True) for name in physics.coefficient_names}
    keys |= {name: key for name, key in own.items() if name not in inherited}
    return dict(sorted(keys.items(), key=lambda item: item[1].is_term))
