"""When launches, copies and writes ran, in the trace format that Perfetto and Chrome open."""

import json
import time
from dataclasses import dataclass
from typing import Any

from amr.device import Span

SOLVER, COPIES, WRITES = TRACKS = ("solver", "copy to host", "file writes")
WAITS = "waiting for other ranks"
MOST_EVENTS = 10_000  # on a track. Past that, neighbours are joined in pairs


@dataclass
class TraceEvent:
    """One span, or several in a row under the name and the details of the last."""

    name: str
    details: dict[str, Any]
    start: float
    end: float
    busy_seconds: float
    count: int = 1

    def join(self, later: "TraceEvent") -> "TraceEvent":
        busy, count = self.busy_seconds + later.busy_seconds, self.count + later.count
        return TraceEvent(later.name, later.details, self.start, later.end, busy, count)


class Track:
    """Keeps a bounded number of events, however long the run. Only one thread adds to a track."""

    def __init__(self) -> None:
        self.events: list[TraceEvent] = []
        self.grain = 1  # spans to an event

    def add(self, event: TraceEvent) -> None:
        if self.events and self.events[-1].count < self.grain:
            self.events[-1] = self.events[-1].join(event)
            return
        if len(self.events) == MOST_EVENTS:
            self.events = list(map(TraceEvent.join, self.events[::2], self.events[1::2]))
            self.grain *= 2
        self.events.append(event)


class Timeline:
    def __init__(self, enabled: bool) -> None:
        self.enabled, self.origin = enabled, time.perf_counter()
        self.tracks = {name: Track() for name in TRACKS}

    def add(self, track: str, name: str, span: Span, **details: Any) -> None:
        if self.enabled:
            self.tracks[track].add(TraceEvent(name, details, span.start, span.end, span.seconds))

    def add_waits(self, launch: Span, seconds: list[float]) -> None:
        """The ranks' waits within a launch, as one span at its end that is as long as their mean."""
        self.tracks.setdefault(WAITS, Track())
        mean = min(sum(seconds) / len(seconds), launch.seconds)
        self.add(WAITS, "wait", Span(launch.end - mean, launch.end), least=min(seconds), most=max(seconds))

    def to_json(self) -> str:
        events: list[dict[str, Any]] = []
        for number, (name, track) in enumerate(self.tracks.items(), 1):
            where = {"pid": 1, "tid": number}
            events.append({"ph": "M", "name": "thread_name", "args": {"name": name}} | where)
            for event in track.events:
                times = {"ts": 1e6 * (event.start - self.origin), "dur": 1e6 * (event.end - event.start)}
                details = event.details | {"count": event.count, "busy_seconds": event.busy_seconds}
                events.append({"ph": "X", "cat": name, "name": event.name, "args": details} | times | where)
        return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})
