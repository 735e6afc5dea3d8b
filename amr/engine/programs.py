"""A problem's expressions, boundary parts and tables, in the one array from which device code reads them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from amr.engine.problem import BoundaryPart, Postfix, Problem
from amr.mesh.footprints import FootprintTable
from amr.mesh.interpreter import CODES
from amr.mesh.layout import BOUNDARY_KINDS, IN_PARTS, OUTLET, BlockLayout
from amr.mesh.pyramid import PyramidTable
from amr.mesh.side_tables import FarTable, InletTable, RatingTable
from amr.mesh.site import Form
from amr.mesh.tables import MapsTable, RasterTable, SeriesTable
from amr.mesh.view import Model

Operand = SeriesTable | RasterTable | MapsTable | PyramidTable  # in which an operation looks a value up
AnyTable = Operand | InletTable | RatingTable | FarTable | FootprintTable


class Programs:
    """The coefficients' numbers come first, since their places are compiled into the kernel."""

    def __init__(self, problem: Problem) -> None:
        self.numbers: list[float] = [0.0]  # nothing starts at 0, which stands for "none"
        self.tables: list[tuple[int, AnyTable]] = []  # with the place of the number that points there
        forms = {name: self.form(postfix) for name, postfix in problem.coefficients.items()}
        self.model = Model(problem.layout, problem.real, problem.system, forms, problem.auxiliary)

        pours = [(n, at, table) for n, (at, table) in enumerate(self.tables) if isinstance(table, FootprintTable)]
        for n, pointer, table in pours:
            self.tables[n] = pointer, replace(table, discharges=list(map(self.program, table.discharges)))

        tests = (region.where for region in problem.regions)
        starts = [-1 - where if isinstance(where, int) else self.program(where) for where in tests]
        self.region_table = len(self.numbers)
        for start, region in zip(starts, problem.regions, strict=True):
            self.numbers += [start, region.min_level, region.max_level, *region.middle, *region.extent]

        self.kinds: list[int] = []
        self.parts: list[int] = []
        for parts in problem.sides:
            plain = len(parts) == 1 and parts[0].where is None and not parts[0].fields and parts[0].kind != "no_slip"
            self.kinds.append(BOUNDARY_KINDS.index(parts[0].kind) if plain else IN_PARTS)
            self.parts.append(0 if plain else self.chain(parts, problem.layout))
        self.interpreted = bool(problem.regions or pours) or any(self.parts) or OUTLET in self.kinds
        pointers = [self.number(table) if table else 0 for table in problem.far_fields]
        self.array = self.joined()
        self.far = self.array[pointers].astype(int)

    def number(self, item: float | AnyTable) -> int:
        if isinstance(item, AnyTable):
            self.tables.append((len(self.numbers), item))
            item = 0.0
        self.numbers.append(item)
        return len(self.numbers) - 1

    def form(self, postfix: Postfix) -> Form:
        form: list[str | int] = []
        for item in squared(postfix):
            form += [item] if isinstance(item, str) else [self.number(item), *operation_of(item)]
        return tuple(form)

    def program(self, postfix: Postfix) -> int:
        start = len(self.numbers)
        for item in squared(postfix):
            if isinstance(item, str):
                self.numbers.append(CODES[item])
            else:
                self.numbers.append(CODES["constant"])
                self.number(item)
                self.numbers += [CODES[operation] for operation in operation_of(item)]
        self.numbers.append(CODES["end"])
        return start

    def chain(self, parts: Sequence[BoundaryPart], layout: BlockLayout) -> int:
        """Store a side's parts, each pointing to the next, and return where the first starts."""
        following = 0
        for part in reversed(parts):
            row = np.zeros((), layout.part_record)
            row["where"], row["following"] = self.program(part.where or [1.0]), following
            row["kind"], row["until"], row["width"] = BOUNDARY_KINDS.index(part.kind), part.until, part.width
            row["on_face"] = part.on_face
            row["programs"][: len(part.fields)] = [self.program(postfix) if postfix else 0 for postfix in part.fields]
            following = len(self.numbers)
            if part.shares:
                self.tables.append((following + (layout.part_record.names or ()).index("shares"), part.shares))
            self.numbers += np.frombuffer(row.tobytes()).tolist()
        return following

    def joined(self) -> np.ndarray:
        pieces = [np.array(self.numbers, float)]
        for pointer, table in self.tables:
            pieces[0][pointer] = sum(map(len, pieces))
            pieces.append(table.numbers())
        return np.concatenate(pieces)


def operation_of(item: object) -> list[str]:
    return [item.operation] if isinstance(item, Operand) else []


def squared(postfix: Sequence[Any]) -> list[Any]:
    """With each square as a product, which costs a hundredth of the general power."""
    items: list[Any] = []
    for item in postfix:
        if isinstance(item, str) and item == "pow" and items[-1] == 2:
            items[-1] = "square"
        else:
            items.append(item)
    return items
