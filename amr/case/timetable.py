"""The times that a step may not leap over, because a coefficient or a boundary changes there.

A step ends exactly on each row of a series, and wherever a condition on t alone turns, so that the midpoint rule takes
in their exact integrals. Where an expression changes smoothly it leaves marks, of which a step passes one at most.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case.survey import lattice
from amr.case.tables import CaseTables
from amr.case.terms import DIFFUSION
from amr.case.water import coefficients_in
from amr.expressions.expression import Expression
from amr.expressions.operations import OPERATIONS, VARIABLES, Array, Program
from amr.inputs import Series

CONDITIONS = ("lt", "le", "gt", "ge", "floor")
MOST_SPANS = 2**15  # into which the run is cut to follow one expression
PLACES = 64  # at which an expression in both space and time is followed
SHARE_OF_RANGE = 1 / 8  # by which an expression may change between marks
SHARE_OF_INTEGRAL = 1e-3  # and that change, times the time between them
APART = 1e-12  # times that are closer, relative to their size, are one
SUDDEN = 1e-3  # a series jumps where two rows are this much closer than the next two


@dataclass(frozen=True)
class Timetable:
    stops: Array
    jumps: Array  # those of the stops at which something jumps
    marks: Array

    @property
    def times(self) -> Array:
        return np.unique(np.concatenate([[0.0], self.stops, self.marks]))

    def rows(self) -> Array:
        """For each time: whether it is a jump, the next stop, and the second mark after it."""
        times = self.times
        stop = np.append(self.stops, math.inf)[np.searchsorted(self.stops, times, "right")]
        reach = np.append(self.marks, [math.inf] * 2)[np.searchsorted(self.marks, times, "right") + 1]
        return np.column_stack([times, np.isin(times, self.jumps), stop, reach])

    def spans(self, end: float, least: int = 64) -> tuple[Array, Array]:
        """The middles and lengths of spans that make up a run, and within which nothing changes much."""
        edges = np.union1d(self.times[self.times < end], np.linspace(0, end, least + 1))
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def formulas_of(case: CaseTables) -> Iterator[Expression]:
    """The largest parts of rates and of diffusion's coefficients that use no field."""
    terms = case.equations.terms
    for formula in (*terms.get("rates", {}).values(), *(terms[name] for name in DIFFUSION if name in terms)):
        stack: list[Expression] = []
        for item in formula.program:
            count = OPERATIONS.get(item, 0) if isinstance(item, str) else 0
            operands, stack = stack[len(stack) - count :], stack[: len(stack) - count]
            stack.append(Expression("", (*(each for operand in operands for each in operand.program), item)))
            if stack[-1].variables - {*VARIABLES}:
                yield from (operand for operand in operands if operand.variables <= {*VARIABLES})
        yield from (whole for whole in stack if whole.variables <= {*VARIABLES})


def sources_of(case: CaseTables) -> Iterator[Any]:
    given = [source for part in case.boundary.parts for source in (part.where, *part.fields.values())]
    given += [source for _, source, _ in coefficients_in(case.equations.terms)]
    for source in (*case.equations.coefficients.values(), *given, *formulas_of(case)):
        if source and "t" in source.variables:
            yield source


def timetable_of(case: CaseTables) -> Timetable:
    """Expressions are followed up to a power of two, so that their times hardly depend on time.end."""
    horizon = 2.0 ** math.ceil(math.log2(case.time.end or 1))
    stops, jumps, marks = [np.empty(0)], [np.empty(0)], [np.empty(0)]
    sources = list(sources_of(case))
    for series in (source for source in sources if not isinstance(source, Expression)):
        times, gaps = series.times, np.diff(series.times)
        changes = np.diff(series.values) != 0 if isinstance(series, Series) else np.ones(len(gaps), bool)
        stops.append(times[np.append(True, changes) | np.append(changes, True)])
        jumps += [times[[0, -1]], times[1:-1][gaps[:-1] < SUDDEN * gaps[1:]]]
    for expression in dict.fromkeys(source for source in sources if isinstance(source, Expression)):
        conditions, signals = parts_in_time(expression.program)
        turns = distinct([np.empty(0), *(turns_of(Expression("", program), horizon) for program in conditions)])
        edges = np.concatenate([[0], turns[turns < horizon], [horizon]])
        jumps.append(turns)
        marks += [marks_of(Expression("", program), edges, {}) for program in signals]
        if expression.variables != {"t"}:
            places = np.broadcast_arrays(*(points := lattice(case, PLACES)).values())
            marks.append(marks_of(expression, edges, dict(zip(points, map(np.ravel, places), strict=True))))
    every = distinct(stops + jumps)
    return Timetable(every, np.concatenate(jumps), distinct(marks))


def distinct(groups: list[Array]) -> Array:
    """The positive times, in order. Of a cluster the last stays."""
    times = np.unique(np.concatenate(groups))
    times = times[times > 0]
    return times[np.diff(times, append=math.inf) > APART * times]


def parts_in_time(program: Program) -> tuple[set[Program], set[Program]]:
    """The conditions on t alone, and the largest parts that are in t alone."""
    conditions: set[Program] = set()
    signals: set[Program] = set()

    def timely(part: Program) -> bool:
        return set(VARIABLES) & set(part) == {"t"}

    stack: list[Program] = []
    for item in program:
        count = OPERATIONS.get(item, 0) if isinstance(item, str) else 0
        operands, stack = stack[len(stack) - count :], stack[: len(stack) - count]
        whole = (*(each for operand in operands for each in operand), item)
        if not timely(whole):
            signals.update(filter(timely, operands))
        elif item in CONDITIONS:
            conditions.add(whole)
        elif item == "mod":
            conditions.add((*whole[:-1], "div", "floor"))
        stack.append(whole)
    return conditions, (signals | set(filter(timely, stack))) - {("t",)}


def turns_of(condition: Expression, horizon: float) -> Array:
    """Where a condition changes, by halving every span in which it may. One that does so too often gives none."""
    low, high, found = np.zeros(1), np.array([horizon]), [np.empty(0)]
    while 0 < len(low) <= MOST_SPANS:
        may_turn = np.not_equal(*condition.bounds(t=(low, high))) & (high > 1e-18 * horizon)
        narrow = high - low <= 4 * np.spacing(high)
        found.append(high[may_turn & narrow])
        low, high = low[may_turn & ~narrow], high[may_turn & ~narrow]
        low, high = np.append(low, (low + high) / 2), np.append((low + high) / 2, high)
    return np.array([float(f"{time:.15g}") for time in np.concatenate(found)]) if not len(low) else np.empty(0)


def marks_of(signal: Expression, edges: Array, places: dict[str, Array]) -> Array:
    """Halve the spans between some edges until the signal's bounds are narrow in each, and mark each such change."""
    low, high = edges[:-1] * (1 + APART) + 1e-18 * edges[-1], edges[1:] * (1 - APART)
    boxes = {axis: (along, along) for axis, along in places.items()}
    shortest, most = edges[-1] * 2.0 ** (-20 if places else -40), MOST_SPANS // (16 if places else 1)
    middles, widths = np.empty((0, 3)), np.empty(0)
    done_low, done_high = np.empty(0), np.empty(0)
    while True:
        values = signal.evaluate(t=np.column_stack([low, (low + high) / 2, high])[..., None], **places)
        values = np.nan_to_num(values, posinf=0, neginf=0)
        least, greatest = signal.bounds(t=(low[:, None], high[:, None]), **boxes)
        seen = np.column_stack([values.min((1, 2)), values.max((1, 2)), np.ptp(values, axis=1).max(axis=1)])
        middles, widths = np.vstack([middles, seen]), np.append(widths, (greatest - least).max(axis=1))
        low, high = np.append(done_low, low), np.append(done_high, high)
        coarse: NDArray[np.bool_] = (in_marks(widths, middles, high - low) > 1) & (high - low > shortest)
        if not coarse.any() or len(low) + coarse.sum() > most:
            break
        done_low, done_high, middles, widths = low[~coarse], high[~coarse], middles[~coarse], widths[~coarse]
        low, high = low[coarse], high[coarse]
        low, high = np.append(low, (low + high) / 2), np.append((low + high) / 2, high)
    order = np.argsort(low)
    passed = np.floor(np.cumsum(np.minimum(in_marks(middles[:, 2], middles, high - low), 1)[order]))
    return np.asarray(high[order][np.diff(passed, prepend=0) > 0])


def in_marks(changes: Array, seen: Array, lengths: Array) -> Array:
    """How many marks each span's change deserves. `seen` starts with the least and greatest value seen in each."""
    size, heights = abs(seen[:, :2]).max(), seen[:, 1] - seen[:, 0].min()
    spread, integral = heights.max() + 1e-9 * size, (heights + 1e-9 * size) @ lengths
    with np.errstate(all="ignore"):
        marks = np.maximum(
            changes / (SHARE_OF_RANGE * spread), np.sqrt(changes * lengths / (SHARE_OF_INTEGRAL * integral))
        )
    return np.where(changes > 1e-12 * size, marks, 0.0)
