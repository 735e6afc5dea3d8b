"""What a user's class changes of the built-in one that it extends."""

import inspect
from typing import Any


def built_in(instance: Any) -> Any:
    """The nearest of this package's classes."""
    return next(base for base in type(instance).__mro__ if base.__module__.partition(".")[0] == "solvers")


def replaces(instance: Any, *methods: str) -> bool:
    """Whether a user's class has its own version of any of these methods."""
    return any(getattr(type(instance), method) is not getattr(built_in(instance), method) for method in methods)


def offers(equations: Any, hook: str) -> bool:
    """Whether a user's class has a hook that version 0.1.0 had not. One that its other methods call is their helper."""
    members = [item for base in type(equations).__mro__ for item in vars(base).items() if inspect.isfunction(item[1])]
    called = any(hook in inspect.unwrap(method).__code__.co_names for name, method in members if name != hook)
    own = getattr(type(equations), hook, None)
    return inspect.isfunction(own) and len(inspect.signature(own).parameters) == 2 and not called


def merged_parts(cls: type, key: str) -> dict[str, type]:
    """The parts that a class and its bases keep under a key. Each extends those above it, or their physics is lost."""
    parts: dict[str, type] = {}
    for base in reversed(cls.__mro__):
        for name, part in vars(base).get(key, {}).items():
            inherited = parts.setdefault(name, part)
            if isinstance(part, type) and issubclass(part, inherited):
                parts[name] = part
            elif not (isinstance(part, type) and base is not cls and issubclass(inherited, part)):
                raise TypeError(f"{cls.__name__}'s {name} must extend {inherited.__module__}.{inherited.__name__}")
    return parts


def declared(equations: Any, name: str, default: Any) -> Any:
    """An attribute, if a user's class sets it."""
    lineage = type(equations).__mro__
    own = equations, *lineage[: lineage.index(built_in(equations))]
    return next((vars(holder)[name] for holder in own if name in vars(holder)), default)


def joined(*names: tuple[str, ...]) -> tuple[str, ...]:
    """A built-in class's names and then a subclass's, which may repeat them. A lone string is left to be refused."""
    lone = next((group for group in names if isinstance(group, str)), None)
    return lone or tuple(dict.fromkeys(name for group in names for name in group))


def set_names(equations: Any, **built: tuple[str, ...]) -> None:
    """Set a built-in class's lists of names. A subclass may add to them, but for the fields."""
    for attribute, names in (built | {"parameters": built_in(equations).parameters}).items():
        own = getattr(equations, attribute)
        if attribute in ("fields", "primitive_fields") and own and tuple(own) != names:
            raise ValueError(
                f"{type(equations).__name__} cannot change the {attribute} of {built_in(equations).__name__}. "
                "Give a gas tracers, or extend solvers.Equations"
            )
        setattr(equations, attribute, joined(names, own))
