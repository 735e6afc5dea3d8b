"""What a study has found so far, and its form in study.json and study.csv."""

import csv
import io
import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setting:
    """A mesh: adaptive up to a level, or with no tolerance, uniform at that level's spacing."""

    level: int
    block: int
    tolerance: float | None = None
    rival: str | None = None  # the reconstruction, if it is not the case's own

    @property
    def uniform(self) -> bool:
        return self.tolerance is None

    @property
    def kind(self) -> str:
        return self.rival or ("uniform" if self.uniform else "adaptive")


@dataclass
class Outcome:
    """One run. Its members are the columns of study.csv."""

    kind: str  # "uniform", "adaptive", or for either with another reconstruction than the case's, its name
    level: int
    block: int
    tolerance: float | None
    finest_cells: list[int]
    error: float | None = None  # None until there is a reference
    loop_seconds: float = 0.0
    spread: float | None = None
    repeats: int = 0
    leaf_cell_updates: int = 0
    steps: int = 0
    peak_blocks: int = 0
    memory_bytes: int = 0
    speed_up: float | None = None  # this and the next two compare with a uniform mesh of equal error
    update_saving: float | None = None
    memory_saving: float | None = None
    estimated: bool | None = None  # whether that mesh lies between the reference and the uniform run before it
    failure: str | None = None
    cell_error: float | None = None  # against the reference's means over the run's own cells

    @property
    def setting(self) -> Setting:
        rival = None if self.kind in ("uniform", "adaptive") else self.kind
        return Setting(self.level, self.block, self.tolerance, rival)


@dataclass
class Results:
    subject: dict[str, Any]  # what must be the same for a study to be resumed
    name: str
    status: str = "unfinished"
    runs: list[Outcome] = field(default_factory=list)
    reference: dict[str, Any] | None = None
    recommended: dict[str, Any] | None = None
    detail: dict[str, Any] | None = None  # the blocks over time and the time by phase of one adaptive run
    mechanisms: dict[str, dict[str, Any]] = field(default_factory=dict)
    reconstruction: dict[str, Any] | None = None  # how the one that the case does not use fares
    refinement: dict[str, Any] | None = None  # whether it lowered the error, and where it stopped doing so
    edges: list[dict[str, Any]] = field(default_factory=list)  # recommended values that are at an end of those tried

    def finished(self, kind: str | None = None) -> list[Outcome]:
        return [run for run in self.runs if run.failure is None and kind in (None, run.kind)]

    def own(self) -> list[Outcome]:
        """The finished runs that have the case's reconstruction."""
        return [run for run in self.finished() if not run.setting.rival]

    def find(self, setting: Setting) -> Outcome | None:
        return next((run for run in self.finished() if run.setting == setting), None)

    def add(self, outcome: Outcome) -> None:
        """It takes the place of an earlier attempt."""
        self.runs = [*(run for run in self.runs if run.setting != outcome.setting), outcome]

    def to_json(self) -> str:
        """JSON has no infinity, which a tolerance may be: it is written as "inf"."""
        plain = json.loads(json.dumps(asdict(self)), parse_constant=lambda word: str(float(word)))
        return json.dumps(plain, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Results":
        """Raises ValueError, TypeError or KeyError if the text is not a study's."""

        def restore(table: dict[str, Any]) -> dict[str, Any]:
            return table | {"tolerance": math.inf} if table.get("tolerance") == "inf" else table

        document = json.loads(text, object_hook=restore)
        return cls(**document | {"runs": [Outcome(**run) for run in document["runs"]]})

    def to_csv(self) -> str:
        text = io.StringIO()
        rows = csv.DictWriter(text, list(Outcome.__dataclass_fields__), lineterminator="\n")
        rows.writeheader()
        rows.writerows(asdict(run) | {"finest_cells": "x".join(map(str, run.finest_cells))} for run in self.runs)
        return text.getvalue()
