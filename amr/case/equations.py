"""The [equations] table: which class, its settings and its coefficients."""

from dataclasses import dataclass, field, replace
from typing import Any

import solvers
from amr.case.coefficients import Coefficient
from amr.case.domain import domain_of, names_swirl, place_in
from amr.case.kinds import KEYS, Key, keys_of
from amr.case.names import check_names
from amr.case.scope import Scope
from amr.case.sources import file_path
from amr.case.terms import add_terms, is_soft
from amr.case.user_code import UserCode
from amr.case.values import as_list, choice, table
from amr.case.water import add_water_terms
from amr.support.faults import Faults, MissingKey, Undecided, UnknownKey, listed, shown
from solvers.euler import ANGULAR_MOMENTUM, SWIRL
from solvers.isothermal import Isothermal
from solvers.mhd import IsothermalMHD
from solvers.system import Domain

ISOTHERMAL = {solvers.Euler: Isothermal, solvers.MHD: IsothermalMHD}


@dataclass(frozen=True)
class EquationsTable:
    kind: str  # a built-in kind, or the absolute path of a file, a colon and a class
    code: UserCode | None = None
    entries: dict[str, Any] = field(default_factory=dict)  # the other keys; each is also an attribute
    settings: dict[str, Any] = field(default_factory=dict)  # those that differ from the class's defaults
    coefficients: dict[str, Coefficient] = field(default_factory=dict)  # those that are not the constant 0
    terms: dict[str, Any] = field(default_factory=dict)  # see `amr.case.terms`
    domain: Domain = field(default_factory=Domain)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("entries", ()):
            raise AttributeError(name)
        return self.entries[name]

    def build(self, dimensions: int, riemann: str | None = None) -> solvers.Equations:
        chosen: Any = self.code.load() if self.code else solvers.EQUATIONS[self.kind]
        settings = dict(self.settings)
        swirls = isinstance(settings.get("swirl"), bool) and settings.pop("swirl")
        if chosen in ISOTHERMAL and "sound_speed" in settings:
            chosen, settings["speed_of_sound"] = ISOTHERMAL[chosen], settings.pop("sound_speed")
        named: dict[str, Any] = {"coefficients": tuple(self.coefficients), **settings}
        try:
            equations: solvers.Equations = chosen.__new__(chosen, dimensions, riemann, **named)
            vars(equations).update(settings)  # a class's `__init__` may use them before it calls its base's
            chosen.__init__(equations, dimensions, riemann, **named)
        except Exception as error:
            if self.code:
                raise self.code.fault(error) from error
            raise ValueError(f"cannot be {self.kind} here: {error}.") from error
        if swirls or self.domain != Domain():
            place_in(equations, self.domain, swirls)
        if self.terms or is_soft(equations):
            add_terms(equations, self.terms)
        if isinstance(equations, solvers.ShallowWater):
            add_water_terms(equations, self.terms)
        return equations

    def written(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.entries}


def named_kind(value: Any, scope: Scope) -> EquationsTable:
    if not isinstance(value, str) or (":" not in value and not value.strip().lower().endswith(".py")):
        return EquationsTable(choice(value, scope, solvers.EQUATIONS))
    path, _, name = value.strip().rpartition(":")
    if not path.strip().lower().endswith(".py") or not name.strip().isidentifier():
        raise ValueError(f'must name a Python file and a class in it, as in "my_file.py:MyClass", not {shown(value)}.')
    code = UserCode.read(file_path(path, scope), name.strip())
    code.load()
    return EquationsTable(f"{code.path}:{code.name}", code)


def checked(equations: EquationsTable, dimensions: int) -> solvers.Equations:
    """An instance whose names are fit for the files."""
    physics = equations.build(dimensions)
    if equations.code:
        try:
            if not hasattr(physics, "dimensions"):
                raise ValueError("must call super().__init__ in its constructor.")
            for names in (physics.conserved_fields, physics.primitive_fields, physics.shown_fields):
                check_names(names)
            keys = [*physics.parameters, *physics.coefficient_names]
            if isinstance(physics.coefficient_names, str) or len({*keys, "kind"}) <= len(keys):
                raise ValueError(
                    "needs tuples of distinct names, other than kind, in parameters and coefficient_names."
                )
        except ValueError as fault:
            raise ValueError(f"cannot use {equations.code.place()}: {equations.code.name} {fault}") from None
    return physics


def unknown_key(name: str, keys: dict[str, Key], scope: Scope) -> UnknownKey:
    kinds = [shown(kind) for kind, chosen in solvers.EQUATIONS.items() if name in KEYS.get(chosen, ())]
    cause = (
        f"It is a key of kind = {listed(kinds, 'or')}, and the keys here are {listed(['kind', *keys])}."
        if kinds
        else ""
    )
    return UnknownKey(("kind", *keys), cause)


def with_entries(
    equations: EquationsTable, entries: dict[str, Any], keys: dict[str, Key], scope: Scope
) -> EquationsTable:
    settings: dict[str, Any] = {}
    coefficients: dict[str, Coefficient] = {}
    for name, value in entries.items():
        if not keys[name].is_coefficient:
            settings |= {name: value} if value != keys[name].default else {}
        elif isinstance(value, tuple):
            coefficients |= {f"{name}_{axis}": entry for axis, entry in zip(scope.axes, value, strict=False)}
        else:
            coefficients[name] = value
    coefficients = {name: value for name, value in coefficients.items() if value.constant != 0}
    return replace(equations, entries=entries, settings=settings, coefficients=coefficients, terms={})


def equations_table(value: Any, scope: Scope) -> EquationsTable:
    given = dict(table(value))
    try:
        equations = named_kind(given.pop("kind", "euler"), scope)
        # While the mesh is in doubt, the faults of a built-in kind's keys can still be found.
        keys = keys_of(checked(equations, scope.dimensions if equations.code else scope.axis_count or 2))
    except ValueError as fault:
        raise Faults({"kind": fault}) from None
    scope.equation_keys = ("kind", *keys)

    entries = {}
    faults: dict[str, ValueError] = {name: unknown_key(name, keys, scope) for name in given if name not in keys}
    if "sound_speed" in given and keys.get("sound_speed") == KEYS[solvers.Euler]["sound_speed"]:
        keys.pop("gamma")
        if "gamma" in given or equations.code:
            clash = "is for the built-in gas, not for a class" if equations.code else "is given together with gamma"
            faults["sound_speed"] = ValueError(f"{clash}. It makes the gas isothermal, with no pressure of its own.")
            del given["sound_speed"]
    if keys.get("swirl") == KEYS[solvers.Euler]["swirl"]:
        if names_swirl(scope) and SWIRL[0] not in as_list(given.get("tracers")):
            given.setdefault("swirl", True)
        if given.get("swirl") is True and (
            equations.code or {*SWIRL, ANGULAR_MOMENTUM} & {*map(str, as_list(given.get("tracers")))}
        ):
            clash = "is for the built-in gas, not for a class" if equations.code else "needs a name that a tracer has"
            faults["swirl"] = ValueError(f"{clash}: it adds {SWIRL[0]}, {SWIRL[1]} and {ANGULAR_MOMENTUM}.")
            del given["swirl"]
    for name, key in keys.items():
        try:
            if key.is_term:
                continue
            if (entry := given.get(name, key.default)) is not None:
                entries[name] = key.read(entry, scope) if name in given or key.is_coefficient else entry
                scope.accepted[f"equations.{name}"] = getattr(entries[name], "constant", entries[name])
            elif key.required:
                raise MissingKey
        except ValueError as fault:
            faults[name] = fault
    equations = replace(with_entries(equations, entries, keys, scope), domain=domain_of(scope))
    try:
        if faults.keys() & {"tracers", "sound_speed", "swirl"}:  # the fields are in doubt
            raise Undecided
        scope.instance = physics = checked(equations, scope.dimensions)
    except ValueError as fault:
        faults["kind"] = fault
    else:
        for name in [
            name for name in physics.parameters if name in entries and entries[name] != getattr(physics, name)
        ]:
            if name in given:
                faults[name] = ValueError(
                    f"has no effect: {type(physics).__name__} sets it to {getattr(physics, name)}."
                )
            del entries[name]
        for name in (name for name, key in keys.items() if key.is_term and name in given):
            try:
                entries[name] = equations.terms[name] = keys[name].read(given[name], scope)
            except ValueError as fault:
                faults[name] = fault
        if not faults:
            scope.instance, scope.terms = equations.build(scope.dimensions), equations.terms
    if faults:
        raise Faults(faults)
    return equations
