"""Writing a case as TOML, with the paths and hashes of its inputs."""

import re
from typing import Any

import tomli_w
from pydantic import BaseModel

from amr.case.solid import Solid
from amr.case.stored import Stored
from amr.case.tables import CaseTables
from amr.case.values import size_text
from amr.expressions.expression import Expression
from amr.inputs import Function, Raster, RasterSeries, Series
from amr.inputs.cooling import CoolingCurve
from amr.inputs.polygons import Polygons
from solvers.euler import is_ideal_gas

INPUTS = "inputs"  # the table of paths and hashes
HASHES = ("sha256", "side_cars")  # the keys of an entry that say what was read
PAIR = re.compile(r"\[\n +([-+.\de]+),\n +([-+.\de]+),\n *\]")  # a point takes one line, since polygons have many


def case_text(case: CaseTables, hashes: bool) -> str:
    document = dict.fromkeys(("name", "parameters", "equations")) | written(case)
    if case.mesh.coordinates == "cartesian":
        del document["mesh"]["coordinates"]
    if case.mesh.solid and not case.mesh.solid.parts:
        del document["mesh"]["solid"]
    if case.compute.memory_limit is not None:
        document["compute"]["memory_limit"] = size_text(case.compute.memory_limit)
    if file := case.initial_file:
        given = {name: entry for name, entry in document["initial"].items() if entry is not None}
        document["initial"] = {"file": str(file.path)} | given
    output = document["output"]
    document["output"] = {key: value for key, value in output.items() if value != {} or key == "gauges"}
    if hashes:
        document[INPUTS] = inputs_of(case)
    text = tomli_w.dumps({key: value for key, value in document.items() if value != {}})
    return PAIR.sub(r"[\1, \2]", text) if case.mesh.solid or "polygons = [" in text else text


def written(value: Any) -> Any:
    """A value in TOML's types."""
    match value:
        case Expression():
            return value.constant if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", value.text) else value.text
        case Stored():
            return value.formula.text if value.given else None
        case Raster() if not value.path.name:
            return {"function": "an array was passed from Python, and must be passed again as an override"}
        case Raster() | Series() | CoolingCurve():
            return {"file": str(value.path), **dict(value.options)}
        case RasterSeries():
            return written(dict(value.named + value.options))
        case Solid():
            return written(value.given)
        case Polygons() if value.path.name:
            return {"polygons": str(value.path), **dict(value.options)}
        case Polygons():
            rings = [ring.tolist() for ring in (value.listed or value).rings()]
            return {"polygons": rings if len(rings) > 1 else rings[0]}
        case Function():
            return {"function": f"{value.name} was passed from Python, and must be passed again as an override"}
        case {"polygons": Polygons() as polygons, **others}:
            return written(polygons) | written(others)
        case _ if hasattr(value, "written"):
            return written(value.written())
        case BaseModel() | dict():
            return {key: written(entry) for key, entry in dict(value).items() if entry is not None}
        case tuple():
            return [written(entry) for entry in value]
    return value


def inputs_of(case: CaseTables) -> dict[str, dict[str, Any]]:
    """The bed's first map also has the place of its pixels, for exports."""
    sources = ({"equations.kind": case.equations.code} if case.equations.code else {}) | case.outside_data()
    inputs: dict[str, dict[str, Any]] = {
        key: ({"path": str(source.path)} if not isinstance(source, Function) and source.path.name else {})
        | {"sha256": source.sha256}
        for key, source in sources.items()
    }
    if file := case.initial_file:
        water = {"water": file.water_level} if file.water() else {}
        inputs["initial.file"] = {"path": str(file.path), "sha256": file.sha256} | water
    if case.equations.code and is_ideal_gas(case.physics()):  # readers, which never run the class, can then derive more
        inputs["equations.kind"]["gas"] = "ideal"
    for key, source in sources.items():
        if isinstance(source, Raster) and source.side_cars:
            inputs[key]["side_cars"] = source.side_cars
    for key, source in sources.items():
        if key.startswith("initial.bed") and isinstance(source, Raster) and source.values.ndim == 2:
            inputs[key] |= {"origin": list(map(float, source.origin)), "spacing": list(map(float, source.spacing))}
            break
    return inputs
