"""What differs between a case and the one in a checkpoint, judged from their texts alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from amr.case import Expression
from amr.case.boundary import ENDS
from amr.case.document import tomllib
from amr.case.parameters import names_in
from amr.case.record import INPUTS
from amr.case.values import as_list
from amr.expressions.operations import AXES, OPERATIONS
from amr.expressions.parser import CALLS, CONSTANTS
from amr.support.faults import shown

UNSAID = (("mesh", "coordinates", "cartesian"), ("equations", "swirl", False))  # the same as leaving the key out
WORDS = ("tracers", "coordinates", "crs", "polygons", "attribute")  # keys whose values are no expressions
OPTIONS = ("files", "polygons", "crs", "attribute")  # keys that keep their meaning within a table


def as_one_file(entry: Mapping[str, str]) -> Mapping[str, str]:
    """An entry of [inputs] with one hash, for a file together with the side-cars that change how it reads."""
    if "side_cars" not in entry:
        return entry
    return {"path": f"{entry['path']} with its side-cars", "sha256": entry["sha256"] + entry["side_cars"]}


@dataclass(frozen=True)
class RecordedValue:
    meaning: Any
    text: str = field(compare=False)


class RecordedCase:
    """The text of `Case.to_toml`. No file that it names is opened, and no code is run."""

    def __init__(self, text: str) -> None:
        self.document = tomllib.loads(text)
        self.inputs = {key: as_one_file(entry) for key, entry in self.document.get(INPUTS, {}).items()}

    def settings(self, table: str) -> dict[str, RecordedValue]:
        """A table's values by dotted key. Expressions count by what they compute, and files not by their place."""
        entries = {
            key: value for key, value in self.document.get(table, {}).items() if (table, key, value) not in UNSAID
        }
        return {
            f"{table}.{key}": RecordedValue(self.meaning(key, value), spelled(value)) for key, value in entries.items()
        }

    def meaning(self, key: str, value: Any) -> Any:
        if key == "kind":
            return value.rpartition(":")[2], ":" in value
        if key in ("file", "files") or (key == "polygons" and isinstance(value, str)):
            return None
        if key in WORDS or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self.meaning(key, entry) for entry in value]
        if isinstance(value, dict) and not isinstance(value.get("file", value.get("function")), str):
            return {name: self.meaning(name if name in OPTIONS else "", entry) for name, entry in value.items()}
        if isinstance(value, dict):
            options = {name: entry for name, entry in value.items() if entry != []}  # nodata = [] marks nothing
            return {name: None if name in ("file", "function") else entry for name, entry in options.items()}
        parameters = self.document.get("parameters", {})
        fields = names_in(str(value)) - {*parameters, *CONSTANTS, *CALLS, *OPERATIONS}
        try:
            return Expression.parse(str(value), {*fields, *AXES}, parameters, dict.fromkeys(AXES, (0.0, 1.0)))
        except ValueError:  # plain words, or a date
            return value

    def periodic_axes(self) -> list[str]:
        sides, axes = self.document["boundary"], AXES[: len(self.document["mesh"]["cells"])]
        keys = {axis: next(key for key in (f"{axis}_{ENDS[0]}", axis, "default") if key in sides) for axis in axes}
        return [axis for axis in axes if sides[keys[axis]] == "periodic"]


def spelled(value: Any) -> str:
    if isinstance(value, dict) and isinstance(value.get("polygons"), list):
        return f"{{ polygons = {shown(value['polygons'])} }}"
    if isinstance(value, bool):
        return shown(value)
    if isinstance(value, dict):
        entries = ", ".join(f"{key} = {entry}" for key, entry in value.items())
        return "a Python function or array" if "function" in value else f"{{ {entries} }}"
    return f"[{', '.join(map(spelled, value))}]" if isinstance(value, list) else str(value)


def fixed_settings(record: RecordedCase) -> dict[str, RecordedValue]:
    """What the state in a checkpoint rests on, by key."""
    mesh, periodic = record.settings("mesh"), record.periodic_axes()
    del mesh["mesh.max_level"]
    boundary = {"boundary (which axes are periodic)": RecordedValue(periodic, ", ".join(periodic) or "none")}
    start = record.document.get("time", {}).get("start")
    clock = {"time.start": RecordedValue(start, start.isoformat())} if start else {}
    return clock | record.settings("equations") | mesh | record.settings("initial") | boundary


def changed_settings(old: dict[str, RecordedValue], new: dict[str, RecordedValue]) -> Iterator[str]:
    for key in old | new:
        if key == "time.start" and key not in old.keys() & new.keys():  # a boundary may gain or lose its dates
            continue
        if old.get(key) != new.get(key):
            before, after = (settings[key].text if key in settings else "not given" for settings in (old, new))
            cause = "a point or parameter" if "polygons" in before else "a parameter"
            yield f"{key} was {before}, and is now {after}" if before != after else f"{cause} of {key} has changed"


def changed_cut_cells(old: RecordedCase, new: RecordedCase) -> Iterator[str]:
    """The finest level decides a solid's volumes on every level."""
    before, after = (record.document["mesh"]["max_level"] for record in (old, new))
    bed = as_list(old.document.get("initial", {}).get("bed"))
    is_walled = any(isinstance(layer, dict) and layer.get("outside") == "wall" for layer in bed)
    if before != after and ("solid" in old.document["mesh"] or is_walled):
        yield (
            f"mesh.max_level was {before}, and is now {after}, which would change the cells that mesh.solid cuts. "
            "To go on with other levels, start a new run with this checkpoint as its initial.file"
        )


def changed_inputs(old: RecordedCase, new: RecordedCase) -> Iterator[str]:
    """Inputs whose bytes differ from those of the same key, or else of the same path. A file may move."""
    by_path = {entry["path"]: entry for entry in old.inputs.values() if "path" in entry}
    for key, now in new.inputs.items():
        before = old.inputs.get(key) or by_path.get(now.get("path", ""))
        if before is None or before["sha256"] == now["sha256"] or ("path" in before) != ("path" in now):
            continue
        if "path" not in now:
            yield f"the array or function for {key} gives other values than before"
        elif before["path"] == now["path"]:
            yield f"{now['path']}, the file of {key}, has changed since then"
        else:
            yield f"{now['path']}, the file of {key}, differs from {before['path']} as it was then"
