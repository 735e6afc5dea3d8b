"""Running a schedule on the device.

No worker lives through a whole root step, and a launch may end after any phase. So a schedule is flattened into
numbered lines, and all that is kept of its progress is `control.line`. Whoever finishes a phase carries on from there.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import taichi as ti

from amr.device import Traced
from amr.engine.control import Status
from solvers.types import Bool, Int, Static

WAIT = 2**30  # in place of the next line: a phase has been chosen, or the launch is over


@dataclass(frozen=True, eq=False)
class Label:
    is_entry: bool = False  # whether the host may start here


@dataclass(frozen=True)
class Jump:
    to: Label
    unless: Callable[..., Any] | None = None


def when(condition: Callable[..., Any], *body: Any) -> list[Any]:
    end = Label()
    return [Jump(end, condition), *body, end]


def repeat_while(condition: Callable[..., Any], *body: Any) -> list[Any]:
    start = Label()
    return [start, when(condition, *body, Jump(start))]


@dataclass(frozen=True)
class Optional:
    feature: str
    body: list[Any]


def only_with(feature: str, *body: Any) -> Optional:
    """Lines that are left out of a kernel without a feature."""
    return Optional(feature, list(body))


def flattened(statements: Sequence[Any], features: Collection[str]) -> Iterator[Any]:
    for statement in statements:
        if isinstance(statement, Optional):
            statement = statement.body * (statement.feature in features)
        yield from flattened(statement, features) if isinstance(statement, list) else [statement]


class Schedule:
    """Each line is a class of phase, a function, a `Jump`, or a `Status` with which to stop and return to the top."""

    def __init__(self, statements: Sequence[Any], features: Collection[str] = ()) -> None:
        self.lines: list[Any] = []
        self.labels: dict[Label, int] = {}
        for statement in flattened(statements, features):
            if isinstance(statement, Label):
                self.labels[statement] = len(self.lines)
            else:
                self.lines.append(statement)
        self.phases: list[Any] = list(dict.fromkeys(line for line in self.lines if isinstance(line, type)))

    def successors(self, number: int) -> list[int]:
        line = self.lines[number]
        if isinstance(line, Jump):
            return [self.labels[line.to], *[number + 1] * bool(line.unless)]
        return [] if isinstance(line, Status) else [number + 1]

    def entries(self) -> tuple[int, ...]:
        """The lines that are looked up by number. Any other has one way in, and is compiled in there."""
        ways = Counter(later for number in range(len(self.lines)) for later in self.successors(number))
        resumed = {number + 1 for number, line in enumerate(self.lines) if isinstance(line, type)}
        entered = {number for label, number in self.labels.items() if label.is_entry}
        return tuple(sorted({0, *resumed, *entered, *(number for number, count in ways.items() if count > 1)}))

    def key(self) -> tuple[Any, ...]:
        return tuple((self.labels[line.to], line.unless) if isinstance(line, Jump) else line for line in self.lines)


def halves(items: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    return items[: len(items) // 2], items[len(items) // 2 :]


class Sequencer(Traced):
    def __init__(self, schedule: Schedule, phases: Sequence[Any], subject: Any) -> None:
        """The schedule's functions are called on `subject`."""
        self.schedule, self.subject, self.control = schedule, subject, subject.control
        self.phases = {type(phase): phase for phase in phases}
        self.entries = schedule.entries()

    @ti.func
    def advance(self) -> None:
        """Go on to the next phase that has blocks, or to a stop. Only a jump backwards takes a turn of the loop."""
        line = self.control.line
        while line != WAIT:
            line = self.search(self.entries, line)

    @ti.func
    def search(self, entries: Static, line: Int) -> Int:
        """Run on from a line that is one of these, and return the first that is not. All other workers are waiting."""
        if ti.static(len(entries) == 1):
            line = self.execute(entries[0])
        else:
            earlier, later = ti.static(halves(entries))
            if line < later[0]:
                line = self.search(earlier, line)
            if ti.u32(line - later[0]) <= later[len(later) - 1] - later[0]:
                line = self.search(later, line)
        return line

    def go_to(self, number: int) -> Int:
        return number if number in self.entries else self.execute(number)

    def execute(self, number: int) -> Int:
        """Returns the entry that comes next."""
        line = self.schedule.lines[number]
        if isinstance(line, Jump):
            target = self.schedule.labels[line.to]
            return self.branch(line.unless(self.subject), number + 1, target) if line.unless else self.go_to(target)
        if isinstance(line, Status):
            self.stop(line)
            return WAIT
        if isinstance(line, type):
            return self.begin(self.phases[line], number + 1)
        line(self.subject)
        return self.go_to(number + 1)

    @ti.func
    def branch(self, condition: Bool, then: Static, otherwise: Static) -> Int:
        line = 0
        if condition:  # noqa: SIM108
            line = self.go_to(then)
        else:
            line = self.go_to(otherwise)
        return line

    @ti.func
    def stop(self, status: Static) -> None:
        self.control.status, self.control.line = status, 0

    @ti.func
    def begin(self, phase: Static, following: Static) -> Int:
        phase.choose()
        self.control.phase, self.control.line = phase.number, following
        return ti.select(self.control.count > 0, WAIT, following)
