"""Fields that are given as expressions in others: by a file's case, or by its reader. They are parsed, never run."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.analysis.magnetic import MAGNETIC_DERIVED
from amr.expressions.expression import Expression, root_cells
from amr.expressions.operations import VARIABLES
from amr.storage.tree import Grid, Reals
from amr.support.limits import MAX_FIELDS


class FieldExpressions:
    def __init__(self, case: Mapping[str, Any], grid: Grid, time: float, is_magnetised: bool = False) -> None:
        self.case, self.grid, self.time = case, grid, time
        self.yielding = set(MAGNETIC_DERIVED * is_magnetised)  # to a parameter or a field of the case's own

    def formula(self, text: str, fields: Collection[str]) -> Formula:
        """Raises ValueError unless the text is an expression in these fields."""
        grid, hidden = self.grid, self.yielding.intersection(self.case.get("parameters", ()))
        fields = [name for name in fields if name not in hidden]
        cells = root_cells(grid.lower, grid.upper, grid.cells)
        expression = Expression.parse(text, (*grid.axes, "t", *fields), self.case.get("parameters"), cells)

        def values(q: Blocks) -> Reals:
            named = {name: q[name] for name in expression.variables - set(VARIABLES)}
            return np.broadcast_to(expression.evaluate(**named | q.centres() | {"t": self.time}), q.shape).copy()

        return values

    def add_defined(self, formulas: dict[str, Formula], stored: Collection[str]) -> None:
        """Those of `output.fields` that the file has the fields for, which a class's checkpoint may not."""
        defined = dict(islice(self.case.get("output", {}).get("fields", {}).items(), MAX_FIELDS))
        for name in defined.keys() & {"temperature", "entropy", *self.yielding}:
            formulas.pop(name, None)
        for name, text in defined.items():
            if name not in (*stored, *formulas):
                with suppress(ValueError):
                    formulas[name] = self.formula(str(text), (*stored, *formulas))
