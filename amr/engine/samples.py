"""The host's side of `amr.engine.probes`: its buffers, and taking the samples out of their ring."""

import numpy as np
from numpy.typing import NDArray

from amr.device import Buffer, Device, Mirror
from amr.engine.probes import PROBES, last_sample
from amr.engine.problem import Problem

RING_VALUES = 2**16


class SampleRing:
    def __init__(self, device: Device, problem: Problem) -> None:
        self.device, self.every = device, problem.sample_every
        self.columns = len(problem.gauges) * problem.layout.gauged + len(problem.sections)
        self.record, counts = Mirror(device, PROBES), [len(pieces) for pieces in problem.sections]
        self.record.update(sections=len(counts), last=problem.last_sample)
        self.buffers: dict[str, Buffer] = {
            "probes": self.record,
            "sample_every": Buffer.holding(device, np.array([self.every])),
            "pieces": Buffer.holding(device, np.frombuffer(b"".join(map(np.ndarray.tobytes, problem.sections))).copy()),
            "first_pieces": Buffer.holding(device, np.cumsum([0, *counts], dtype="i4")),
            "flows": Buffer(device, "f8", sum(counts)),
            "earlier": Buffer(device, "f8", (problem.max_level + 1) * self.columns),
        }
        self.resize(max(1, min(problem.last_sample, RING_VALUES // self.columns)))

    def resize(self, rows: int) -> None:
        self.buffers["samples"] = Buffer(self.device, "f8", rows * self.columns)
        self.record.update(room=rows)

    def start_at(self, time: float) -> None:
        done = min(last_sample(time, self.every), self.record["last"])
        self.record.update(taken=done, done=done, due=done)

    def take(self) -> NDArray[np.float64]:
        """The rows of the root steps that have ended since the last call, each with its number first."""
        numbers = np.arange(self.record["taken"], self.record["done"]) + 1
        ring = self.buffers["samples"].read(None if len(numbers) else 0).reshape(-1, self.columns)
        self.record.update(taken=self.record["done"])
        rows = np.column_stack([numbers, ring[numbers % self.record["room"]]])
        if (needed := self.record["due"] - self.record["done"]) > self.record["room"]:  # and so its step has not begun
            self.resize(2 * needed)
        return rows
