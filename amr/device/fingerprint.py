"""A hash of all that a kernel is compiled from: this package, the kernel's settings, and users' code.

A user's class is followed through its methods to every function, class and value that they name, in any module. What
has already run, such as a table that `__init__` read from a file, counts by the values that it left. Code that could
reach outside while it is compiled (files, the environment, the clock), or that needs Taichi at run time, has no hash.
"""

import builtins
import dataclasses
import dis
import hashlib
import inspect
import pickle
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import taichi as ti

from solvers import Equations

PACKAGES = ("amr", "solvers")
# Libraries whose functions depend on their arguments alone, but for those that match their pattern.
PURE = dict.fromkeys(("math", "cmath", "_operator", "itertools", "functools", "_functools", "copyreg"), "$^")
PURE |= dict.fromkeys(("abc", "collections", "dataclasses", "enum", "fractions", "numbers", "types", "typing"), "$^")
PURE["builtins"] = r"\.(open|print|input|eval|exec|compile|globals|id|hash|breakpoint|__import__)$"
PURE["numpy"] = r"random|load|txt|file|regex|memmap|date|empty|ctypes|f2py|\.get"
PURE["taichi"] = r"rand|[fF]ield|ndarray|print|thread_idx|source_builder|snode|\.simt|\.misc\.(?!loop_config)"
UNCOMPILED = re.compile(r"__(module|doc|dict|weakref|annotations|repr|hash|dataclass_\w+|slotnames)__|_abc_impl")
OF_NAMED_TUPLES = ("__new__", "__getnewargs__", "__replace__", "_make", "_replace", "_asdict")  # made from `_fields`
HIDE_STATE = {"__getstate__", "__reduce__", "__reduce_ex__"}
NAMES, ATTRIBUTES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF"), ("LOAD_ATTR", "LOAD_METHOD")


def hash_of_source() -> str:
    root = Path(__file__).parents[2]
    files = sorted(file for name in PACKAGES for end in ("py", "bc") for file in (root / name).rglob(f"*.{end}"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


SOURCE = hash_of_source()


def fingerprint(settings: Any) -> str | None:
    """Settings with equal fingerprints compile to the same kernel, in any process."""
    try:
        return hash_of(settings)
    except Exception:  # pickle has no one class for what it cannot describe
        return None


def obstacle(settings: Any) -> str:
    """Why they have no fingerprint."""
    try:
        hash_of(settings)
    except Exception as error:
        return str(error)
    return "its scheme or schedule may depend on anything"


def hash_of(settings: Any) -> str:
    digest = hashlib.sha256()
    Describer(SimpleNamespace(write=digest.update)).dump(
        (SOURCE, sys.version, ti.__version__, np.__version__, settings, list(solver_globals()))
    )
    return digest.hexdigest()


def solver_globals() -> Iterator[tuple[str, Any]]:
    """A program may have replaced some of them."""
    for module in sorted(name for name in list(sys.modules) if name.startswith("solvers.")):
        for name, value in vars(sys.modules[module]).items():
            is_code = isinstance(value, FunctionType | type) and home_of(value) not in sys.stdlib_module_names
            if is_code or (name.isupper() and isinstance(value, int | float | tuple | dict)):
                yield name, value


def home_of(value: Any) -> str:
    """The package that defines a class or a function. A wrapper's is not that of the function which it wraps."""
    module = value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__
    return str(module).partition(".")[0]


class Describer(pickle.Pickler):
    """Pickle spells out data. This spells out code too, where pickle would give only its name."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # so that it does not matter which equal values are one object
        self.seen: dict[Any, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type):
            if value in self.seen:
                return [self.seen[value]]
            self.seen[value] = len(self.seen)
            return self.of_class(value) if isinstance(value, type) else self.of_function(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr), "set"
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_freevars
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, staticmethod | classmethod | MethodType):
            return type(value), value.__func__, getattr(value, "__self__", None)
        if isinstance(value, cached_property):
            return type(value), value.func
        if isinstance(value, type(ti.f64)):
            return str(value)
        if dataclasses.is_dataclass(value) and home_of(type(value)) in PACKAGES:  # without its cached properties
            return type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
        if isinstance(value, np.ufunc):
            return self.library_name("numpy", value.__name__) if getattr(np, value.__name__) is value else None
        if callable(value) and isinstance(value.__reduce_ex__(4), str):  # pickle would give its name
            return self.library_name(str(value.__module__), value.__qualname__)
        return None

    def library_name(self, module: str, name: str) -> str:
        if re.search(PURE.get(module.partition(".")[0], ""), f"{module}.{name}"):
            raise pickle.PicklingError(f"{module}.{name} may depend on more than its arguments")
        return f"{module}.{name}"

    def of_class(self, cls: type) -> Any:
        home = home_of(cls)
        if home in PURE:
            return self.library_name(cls.__module__, cls.__qualname__)
        members = {name: member for name, member in vars(cls).items() if not UNCOMPILED.fullmatch(name)}
        if issubclass(cls, Equations):
            members.pop("__init__", None)
        if issubclass(cls, tuple) and "_fields" in members:
            members = {name: members[name] for name in members if name not in (*OF_NAMED_TUPLES, *members["_fields"])}
        if home == "amr" or (home == "solvers" and dataclasses.is_dataclass(cls)):
            members = {}
        if HIDE_STATE & members.keys() or not cls.__flags__ & 1 << 9 or home in sys.stdlib_module_names:
            raise pickle.PicklingError(f"{cls.__module__}.{cls.__qualname__} may hold more than its attributes")
        return cls.__module__, cls.__qualname__, type(cls), cls.__bases__, members

    def of_function(self, function: Any) -> Any:
        home = home_of(function)
        if home == "taichi" and hasattr(function, "_is_taichi_function"):
            if function._is_real_function:
                raise pickle.PicklingError("a real function needs Taichi at run time")
            wrapped = function.__wrapped__  # Taichi compiles its text, and not its bytecode
            return wrapped, home_of(wrapped) in (*PACKAGES, "taichi") or inspect.getsource(wrapped)
        if home in PURE and home_of(inspect.unwrap(function)) in PURE:
            return self.library_name(function.__module__, function.__qualname__)
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        closure = dict(zip(function.__code__.co_freevars, cells, strict=True))
        defaults = function.__defaults__, function.__kwdefaults__
        if home in PACKAGES:
            return function.__module__, function.__qualname__, function.__code__.co_firstlineno, closure, defaults
        scope = vars(builtins) | function.__globals__ | closure
        return function.__code__, defaults, function.__annotations__, vars(function), named(function.__code__, scope)


def named(code: CodeType, scope: dict[str, Any]) -> list[Any]:
    """What some code takes from outside itself. Of a module that is only the attributes which it spells out."""
    found: list[Any] = []
    follows = False
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation == "IMPORT_NAME":
            raise pickle.PicklingError(f"a method imports {name}")
        if follows and operation in ATTRIBUTES and isinstance(found[-1], ModuleType):
            found[-1] = getattr(found[-1], name)
        elif operation != "EXTENDED_ARG":
            follows = operation in NAMES and name in scope
            found += [scope[name]] if follows else []
    return found + [named(inner, scope) for inner in code.co_consts if isinstance(inner, CodeType)]
