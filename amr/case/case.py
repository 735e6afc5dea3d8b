"""A whole case: reading its tables, checking them together, varying it and writing it."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amr.case.boundary import boundary_keys
from amr.case.cautions import CaseWarning, cautions
from amr.case.fields import initial_names
from amr.case.mesh import count_axes
from amr.case.messages import report, unpack
from amr.case.overrides import apply_overrides
from amr.case.parameters import misplaced_settings
from amr.case.probes import probe_case
from amr.case.record import INPUTS, case_text
from amr.case.refine import RegionTable
from amr.case.scope import Scope
from amr.case.tables import CaseTables
from amr.support.faults import Undecided


class Case(CaseTables):
    """A validated case with its defaults filled in. Get one from `load_case`; vary it with `with_overrides`."""

    _document: dict[str, Any]  # as written, so that an override also changes what was derived from its key
    _source: str
    _folders: tuple[Path, ...]
    _warnings: tuple[str, ...]

    def __eq__(self, other: object) -> bool:
        """Cases are equal if their values are, wherever those came from."""
        return isinstance(other, Case) and dict(self) == dict(other)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is valid but probably not meant."""
        return self._warnings

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Case":
        """The case as if its file had these values for these dotted keys. None takes a key out."""
        return build_case(self._document, self._source, self._folders, overrides)

    def to_toml(self, hashes: bool = False) -> str:
        """A case file that reads as this case from any folder. `hashes` adds each input file's path and SHA-256."""
        return case_text(self, hashes)


def build_case(
    document: dict[str, Any], source: str, folders: tuple[Path, ...], overrides: Mapping[str, Any] | None
) -> Case:
    """Validate a parsed file. Raises `InputError` with every fault, each on a line that starts with `source`."""
    document, overridden, faults = apply_overrides(document, overrides or {})
    recorded = document.pop(INPUTS, None)
    scope = Scope(count_axes(document.get("mesh")), document=document, folders=folders)
    try:
        case = Case.model_validate(document, context=scope)
    except ValidationError as error:
        faults += unpack(error)
    else:
        faults += probe_case(case)
    faults += misplaced_settings(document, scope)
    if faults:
        raise report(source, faults, known_keys(scope), overridden)
    case._document, case._source, case._folders = document, source, folders
    case._warnings = tuple(f"{source}: {caution}" for caution in cautions(case, recorded))
    for warning in case.warnings:
        warnings.warn(warning, CaseWarning, stacklevel=1)
    return case


def known_keys(scope: Scope) -> dict[str, tuple[str, ...]]:
    """The keys of each table, by its dotted name."""
    models: dict[str, Any] = {name: field.annotation for name, field in Case.model_fields.items()}
    models |= {"": Case, "refine.regions": RegionTable}
    keys = {name: tuple(model.model_fields) for name, model in models.items() if hasattr(model, "model_fields")}
    keys["equations"] = scope.equation_keys
    keys["boundary"] = boundary_keys(scope.axes)
    with suppress(Undecided):
        keys["initial"] = (*initial_names(scope), "file")
    return keys
