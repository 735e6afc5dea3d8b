"""How one value of a case learns of those read before it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationInfo, field_validator

from amr.expressions.operations import AXES
from amr.inputs import Layers, Raster
from amr.inputs.covers import Outside
from amr.storage.tree import GEOGRAPHIC
from amr.support.faults import Undecided
from amr.support.spelling import loosely
from solvers import Equations

DERIVED: Any = None  # the default of a key whose reader works it out from other keys
EMPTY: Any = {}  # the default of a table


@dataclass
class Scope:
    """What is known so far. Asking for something that had a fault raises `Undecided`."""

    axis_count: int | None = None
    parameters: dict[str, float | None] = field(default_factory=dict)
    accepted: dict[str, Any] = field(default_factory=dict)
    document: dict[str, Any] = field(default_factory=dict)
    folders: tuple[Path, ...] = (Path(),)  # where a relative path is looked for
    files: dict[Any, Any] = field(default_factory=dict)  # each data file that was parsed, or its fault
    instance: Equations | None = None
    terms: dict[str, Any] | None = None  # those under [equations], once that table is known to be sound
    equation_keys: tuple[str, ...] = ("kind",)
    crs: str | None = None  # the WKT of the case's map, to which others are converted
    bed: Raster | Layers | None = None  # once it is read from files
    outside: Outside | None = None  # what the bed's no-data leaves out of the model
    first_moment: datetime | None = None  # of the inputs with dates, where time.start is not given

    def __getitem__(self, key: str) -> Any:
        if key not in self.accepted:
            raise Undecided
        return self.accepted[key]

    @property
    def dimensions(self) -> int:
        if self.axis_count is None:
            raise Undecided
        return self.axis_count

    @property
    def box(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        return self["mesh.lower"], self["mesh.upper"]

    @property
    def axes(self) -> tuple[str, ...]:
        """All three while the mesh is in doubt, so that other faults of an expression are still found."""
        return AXES[: self.axis_count]

    @property
    def physics(self) -> Equations:
        """The equations with those of their settings that are valid, for the names of their fields."""
        if self.instance is None:
            raise Undecided
        return self.instance

    def term(self, name: str) -> Any:
        """None if it is not given."""
        if self.terms is None:
            raise Undecided
        return self.terms.get(name)

    def is_written(self, table: str, key: str, word: str) -> bool:
        """Whether the case has a word for a key that has not been read yet."""
        entries = self.document.get(table)
        return isinstance(entries, dict) and isinstance(entries.get(key), str) and loosely(entries[key]) == word

    @property
    def is_geographic(self) -> bool:
        return self.is_written("mesh", "coordinates", GEOGRAPHIC)

    @property
    def has_terrain(self) -> bool:
        return self.physics.terrain_field is not None


def read(reader: Callable[..., Any], **options: Any) -> PlainValidator:
    """An annotation by which `reader(value, scope, **options)` reads a key."""
    return PlainValidator(lambda value, info: reader(value, info.context or Scope(), **options))


class TomlTable(BaseModel):
    """A table of a case file. Keys are read in the order of the fields, and a later one can use an earlier."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    @field_validator("*")
    @classmethod
    def _remember(cls, value: Any, info: ValidationInfo) -> Any:
        if info.context is not None:
            table = cls.__name__.removesuffix("Table").lower()
            info.context.accepted[f"{table}.{info.field_name}"] = value
        return value
