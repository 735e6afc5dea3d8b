"""Small tables whose keys are known, and lists of them."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from amr.case.scope import Scope
from amr.case.values import as_list, table
from amr.support.faults import MissingKey, UnknownKey, read_each

Value = TypeVar("Value")
Reader = Callable[[Any, Scope], Any]


def keyed(value: Any, scope: Scope, readers: Mapping[str, Reader], required: Collection[str]) -> dict[str, Any]:
    """The keys that are given, in the readers' order."""

    def read(name: str, entry: Any) -> Any:
        if name not in readers:
            raise UnknownKey(tuple(readers))
        if entry is None:
            raise MissingKey
        return readers[name](entry, scope)

    given = read_each(dict.fromkeys(required) | table(value), read)
    return {name: given[name] for name in readers if name in given}


def several(value: Any, scope: Scope, read: Callable[[Any, Scope], Value], most: int) -> tuple[Value, ...]:
    if len(entries := as_list(value)) > most:
        raise ValueError(f"has {len(entries)} entries, and the limit is {most}.")
    return tuple(read_each(dict(enumerate(entries)), lambda _, entry: read(entry, scope)).values())
