"""Values that replace those of a case file, by dotted key."""

import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from amr.case.arrays import with_arrays, with_masks
from amr.case.document import load_toml, plain
from amr.case.messages import Fault
from amr.case.parameters import names_in
from amr.errors import InputError
from amr.support.faults import Location, UnknownKey, dotted, shown
from amr.support.limits import MAX_FILE_BYTES, MAX_NESTING
from amr.support.spelling import did_you_mean

PART = r'"[^"]*"|[^.\[\]"]+'
KEY = re.compile(rf"(?:{PART})(?:\.(?:{PART})|\[\d{{1,9}}\])*")


def parse_override(text: str) -> tuple[str, Any]:
    """The key and value of KEY=VALUE. A value that is not TOML, such as a word or an expression, is a string."""
    key, _, value = (part.strip() for part in text.partition("="))
    if not KEY.fullmatch(key) or not value or len(text) > MAX_FILE_BYTES:
        raise InputError(f"Cannot read the override {shown(text)}. Write KEY=VALUE, as in mesh.max_level=3.")
    try:
        document = load_toml(f"value = {value}")
    except ValueError:
        document = {}
    if list(document) == ["value"] and not isinstance(document["value"], date | time):
        return key, document["value"]
    if value.startswith("[") and value.endswith("]") and not re.search(r"""[\[\]{"']""", value[1:-1]):
        # A shell strips the quotes from ["density", "pressure"]. Commas within a call do not end an entry.
        entries = re.split(r",(?![^(]*\))", value[1:-1])
        return key, [parse_override(f"{key}={entry}")[1] for entry in entries if entry.strip()]
    if value.startswith(("[", "{", '"', "'")):
        raise InputError(
            f"Cannot read the override {shown(text)}: its value is not valid TOML. "
            "Close its brackets, put words in double quotes, and the whole in single quotes."
        )
    return key, value


def apply_overrides(
    document: dict[str, Any], overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Location], list[Fault]]:
    """A changed copy of a document, the keys that were set, and the faults of the overrides themselves."""
    changed = plain(document)
    locations: list[Location] = []
    faults: list[Fault] = []
    for key, value in overrides.items():
        try:
            locations.append(assign(changed, split_key(str(key)), value))
        except ValueError as fault:
            faults.append((tuple(str(key).split(".")[:MAX_NESTING]), fault))
    return changed, locations, [*faults, *idle_parameters(document, changed)]


def split_key(key: str) -> list[str]:
    parts = [plain(part.strip().strip('"')) for part in re.findall(PART, key)]
    if not KEY.fullmatch(key) or len(parts) > MAX_NESTING:
        raise ValueError("is not a dotted key, such as mesh.max_level.")
    return parts


def assign(document: dict[str, Any], parts: list[str], value: Any) -> Location:
    """Set a key, making the tables on the way to it. A value of None takes it out."""
    holder: Any = document
    location: Location = ()
    for depth, part in enumerate(parts, start=1):
        key: str | int = part
        if isinstance(holder, list):
            if not part.isdecimal() or int(part) >= len(holder):
                raise ValueError(f"cannot be set: {dotted(location)} is a list of {len(holder)}, counted from 0.")
            key = int(part)
        location += (key,)
        present = isinstance(holder, list) or key in holder
        if depth < len(parts):
            if not present or not isinstance(holder[key], dict | list):
                if value is None:
                    break
                holder[key] = {}
            holder = holder[key]
        elif value is not None:
            if parts[:2] == ["mesh", "solid"] and "polygons" not in parts:
                value = with_masks(value)
            holder[key] = plain(with_arrays(value) if parts[0] == "initial" else value, depth)
        elif present:
            del holder[key]
    return location


def idle_parameters(before: dict[str, Any], after: dict[str, Any]) -> list[Fault]:
    """A new parameter that no expression uses is a misspelling, which would otherwise change nothing in silence."""
    old, new = before.get("parameters", {}), after.get("parameters", {})
    if not isinstance(old, dict) or not isinstance(new, dict) or new.keys() <= old.keys():
        return []
    used = names_in(after)
    return [
        (("parameters", name), UnknownKey(old, f"No expression uses it.{did_you_mean(name, old)}"))
        for name in new
        if name not in old and not names_in(name) & used
    ]
