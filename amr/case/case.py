"""A whole case: its tables, read in an order in which each needs only those before it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

import tomli_w
from pydantic import BaseModel, ValidationError

import solvers
from amr.case.boundary import Boundary, boundary_keys, boundary_sides
from amr.case.expressions import Expression
from amr.case.faults import Undecided
from amr.case.fields import initial_fields
from amr.case.mesh import Mesh, count_axes
from amr.case.messages import report, unpack
from amr.case.output import Output, snapshot_times
from amr.case.overrides import apply_overrides
from amr.case.parameters import misplaced_settings, parameter_values
from amr.case.refine import Refine, Region
from amr.case.scope import EMPTY, Scope, Table, read
from amr.case.settings import Compute, Equations, Scheme, Time
from amr.case.values import file_name, size_text


class Case(Table):
    """A validated case with its defaults filled in. Get one from `load_case`; vary it with `with_overrides`."""

    name: Annotated[str, read(file_name)]
    parameters: Annotated[dict[str, float], read(parameter_values)] = EMPTY
    equations: Equations = EMPTY
    mesh: Mesh = EMPTY
    initial: Annotated[dict[str, Expression], read(initial_fields)] = EMPTY
    boundary: Annotated[Boundary, read(boundary_sides)] = EMPTY
    scheme: Scheme = EMPTY
    refine: Refine = EMPTY
    time: Time = EMPTY
    output: Output = EMPTY
    compute: Compute = EMPTY

    _document: dict[str, Any]  # as written, so that an override also changes what was derived from its key
    _source: str

    def __eq__(self, other: object) -> bool:
        """Cases are equal if their values are, wherever those came from."""
        return isinstance(other, Case) and dict(self) == dict(other)

    def physics(self) -> solvers.Equations:
        return self.equations.build(self.mesh.dimensions, self.scheme.riemann)

    def snapshot_times(self) -> list[float]:
        """Zero, the multiples of `output.snapshot_every`, and the end."""
        return snapshot_times(self.time.end, self.output.snapshot_every)

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Case":
        """The case as if its file had these values for these dotted keys. None takes a key out."""
        return build_case(self._document, self._source, overrides)

    def to_toml(self) -> str:
        """A case file that reads as this case, with the defaults spelled out."""
        document = written(self)
        if self.compute.memory_limit is not None:
            document["compute"]["memory_limit"] = size_text(self.compute.memory_limit)
        return tomli_w.dumps({key: value for key, value in document.items() if value != {}})


def written(value: Any) -> Any:
    """A value in TOML's types."""
    match value:
        case Expression():
            return value.constant if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", value.text) else value.text
        case Boundary():
            return written(value.written())
        case BaseModel() | dict():
            return {key: written(entry) for key, entry in dict(value).items() if entry is not None}
        case tuple():
            return [written(entry) for entry in value]
    return value


def build_case(document: dict[str, Any], source: str, overrides: Mapping[str, Any] | None) -> Case:
    """Validate a parsed file. Raises `InputError` with every fault, each on a line that starts with `source`."""
    document, overridden, faults = apply_overrides(document, overrides or {})
    scope = Scope(count_axes(document.get("mesh")))
    try:
        case = Case.model_validate(document, context=scope)
    except ValidationError as error:
        faults += unpack(error)
    faults += misplaced_settings(document, scope)
    if faults:
        raise report(source, faults, known_keys(scope), overridden)
    case._document, case._source = document, source
    return case


def known_keys(scope: Scope) -> dict[str, tuple[str, ...]]:
    """The keys of each table, by its dotted name."""
    models: dict[str, Any] = {name: field.annotation for name, field in Case.model_fields.items()}
    models |= {"": Case, "refine.regions": Region}
    keys = {name: tuple(model.model_fields) for name, model in models.items() if hasattr(model, "model_fields")}
    keys["boundary"] = boundary_keys(scope.axes)
    with suppress(Undecided):
        keys["initial"] = scope.physics.primitive_fields
    return keys
