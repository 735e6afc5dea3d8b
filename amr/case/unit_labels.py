"""The table output.units: labels for plots and exports. No number is ever converted."""

import re
from typing import Any

from amr.case.scope import Scope
from amr.case.values import has_control_characters, table
from amr.support.faults import UnknownKey, read_each, shown
from solvers import Euler
from solvers.sources import counter_name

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
    stored = (*physics.shown_fields, *physics.conserved_fields, *physics.record_fields, counter_name(physics))
    own = [name for key in NAMING_TABLES if isinstance(output.get(key), dict) for name in output[key]]
    return tuple(dict.fromkeys((*BASES, *stored, *derived_names(scope), *own)))


def derived_names(scope: Scope) -> list[str]:
    """The fields that readers of the output work out. They lie in a layer above, in amr/analysis/derived.py."""
    physics, names = scope.physics, ["schlieren", "level"]
    if isinstance(physics, Euler):
        names += ["pressure", "energy", "entropy", "mach", *(f"{tracer}_per_volume" for tracer in physics.tracers)]
    if scope.has_terrain:
        names += ["froude"]
    if "velocity_x" in (*physics.shown_fields, *physics.conserved_fields):
        names += ["speed", *["vorticity"] * (scope.dimensions > 1)]
        names += [f"vorticity_{axis}" for axis in scope.axes if scope.dimensions == 3]
    return names
