"""The keys that each kind of equations takes under [equations], with their readers and defaults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import solvers
from amr.case.coefficients import coefficient, rain, vector
from amr.case.domain import swirl
from amr.case.names import check_names
from amr.case.scope import Scope
from amr.case.terms import GAS_TERMS, TERMS, transport
from amr.case.values import as_list, real
from amr.case.water import WATER_TERMS
from amr.expressions.operations import AXES
from amr.support.limits import MAX_TRACERS
from solvers.mhd import DIVERGENCE, POTENTIAL
from solvers.system import MAGNETIC, SLOPES

GAS_FIELDS = ("density", "pressure", "energy", *(f"{name}_{a}" for name in ("velocity", "momentum") for a in AXES))
MHD_FIELDS = (*GAS_FIELDS, *MAGNETIC, *SLOPES, *POTENTIAL, DIVERGENCE)


@dataclass(frozen=True)
class Key:
    """A setting is an argument of the class. A coefficient varies in space or time, and a vector has one per axis."""

    read: Callable[[Any, Scope], Any]
    default: Any = None  # None leaves the key out
    is_coefficient: bool = False
    required: bool = False
    is_term: bool = False  # see `amr.case.terms`


def tracer_names(value: Any, scope: Scope, taken: tuple[str, ...] = GAS_FIELDS) -> tuple[str, ...]:
    names = as_list(value)
    if len(names) > MAX_TRACERS:
        raise ValueError(f"has {len(names)} entries, and the limit is {MAX_TRACERS}.")
    check_names(names, taken)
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
        **{name: Key(read, is_term=True) for name, read in WATER_TERMS.items()},
    },
    solvers.Advection: {"velocity": Key(vector, is_coefficient=True, required=True)},
}
KEYS[solvers.MHD] = {name: key for name, key in KEYS[solvers.Euler].items() if name != "swirl"} | {
    "tracers": Key(partial(tracer_names, taken=MHD_FIELDS)),
    "resistivity": Key(transport, is_term=True),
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
