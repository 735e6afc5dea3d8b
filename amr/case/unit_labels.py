"""The table output.units: labels for plots and exports. No number is ever converted."""

import re
from typing import Any

from amr.case.quantities import built_in
from amr.case.scope import Scope
from amr.case.values import has_control_characters, table
from amr.support.faults import UnknownKey, read_each, shown

BASES = ("length", "time", "mass", "temperature")
NAMING_TABLES = ("fields", "integrals", "sections")  # of [output], whose keys are the user's names
LONGEST = 32  # characters


def unit_labels(value: Any, scope: Scope) -> dict[str, str] | None:
    def label(name: str, entry: Any) -> str:
        if name not in BASES and name not in (known := known_names(scope)):
            raise UnknownKey(known)
        if not isinstance(entry, str):
            raise ValueError(f'must be text in quotes, such as "m", not {shown(entry)}. A unit converts nothing.')
        text = entry.strip()
        if not 0 < len(text) <= LONGEST or has_control_characters(entry):
            raise ValueError(f"must be 1 to {LONGEST} characters, with no control character, not {shown(entry)}.")
        if re.search(r'^[-+@]|[,;"=]', text):
            raise ValueError(
                f"is {shown(entry)}, which a spreadsheet would not read as plain text. "
                "Start it with no +, - or @, and use no comma, semicolon, double quote or equals sign."
            )
        return text

    return read_each(table(value), label) or None


def known_names(scope: Scope) -> tuple[str, ...]:
    physics, output = scope.physics, scope.document.get("output", {})
    own = [name for key in NAMING_TABLES if isinstance(output.get(key), dict) for name in output[key]]
    return tuple(dict.fromkeys((*BASES, *built_in(scope, {}).names, *physics.record_fields, *own)))
