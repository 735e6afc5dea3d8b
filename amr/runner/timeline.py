"""When launches, copies and writes ran, in the trace format that Perfetto and Chrome open."""

import json
import time
from typing import Any

from amr.device import Span

TRACKS = ("solver", "copy to host", "file writes")


class Timeline:
    def __init__(self, enabled: bool) -> None:
        self.enabled, self.origin = enabled, time.perf_counter()
        self.events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": track}}
            for number, track in enumerate(TRACKS, 1)
        ]

    def add(self, track: str, name: str, span: Span, **details: Any) -> None:
        if self.enabled:
            times = {"ts": 1e6 * (span.start - self.origin), "dur": 1e6 * span.seconds}
            where = {"pid": 1, "tid": TRACKS.index(track) + 1, "cat": track}
            self.events.append({"ph": "X", "name": name, "args": details} | times | where)

    def to_json(self) -> str:
        return json.dumps({"traceEvents": self.events, "displayTimeUnit": "ms"})
