"""The moment that is t = 0, for inputs with dates."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any

from amr.case.scope import Scope
from amr.inputs.dates import read_stamps, stamp_pattern
from amr.support.faults import Undecided, shown


def moment(value: Any) -> datetime:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if isinstance(value, str) and value[:4].isdecimal() and (stamp := stamp_pattern(None).fullmatch(value.strip())):
        with suppress(ValueError):
            return read_stamps([stamp], None, int)[1]
    raise ValueError(f"must be a date and time such as 2024-01-31T06:00:00, perhaps with a zone, not {shown(value)}.")


def start_time(value: Any, scope: Scope) -> datetime | None:
    """Inputs with dates are read before it, and leave their common start if the case gives none."""
    return scope.first_moment if value is None else moment(value)


def seconds_until(first: datetime, scope: Scope) -> float:
    """From t = 0 to the first moment of an input. One without a zone is on the clock of time.start."""
    table = scope.document.get("time")
    if not isinstance(table, dict) or "start" not in table:
        start = scope.first_moment = scope.first_moment or first
        if first != start:
            raise ValueError(
                f"starts at {first.isoformat()}, and another input at {start.isoformat()}. "
                "Say which moment is t = 0, as time.start."
            )
        return 0.0
    try:
        start = moment(table["start"])
    except ValueError:
        raise Undecided from None
    if first.tzinfo and not start.tzinfo:
        raise ValueError(
            f"has times in a zone, from {first.isoformat()}, but time.start has none. "
            f"Give it one, as in {start.isoformat()}Z for UTC."
        )
    return (first.replace(tzinfo=first.tzinfo or start.tzinfo) - start).total_seconds()
