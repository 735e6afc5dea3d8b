"""Where the solver's time goes."""

from collections.abc import Mapping

import taichi as ti

from amr.engine.phase import Phase
from solvers.types import Static

# A phase lasts from the end of the one before, so it includes being chosen and handed over.
PURPOSES = ("update", "reflux and restrict", "estimate", "subdivide", "save and restore", "totals")
METHODS = ("timed with a launch per phase, less the time of an empty launch", "clocked within the running kernel")


@ti.func
def clock_phase(state: Static) -> None:
    """Add the phase that has ended to `nanoseconds`, which holds the last reading and then a sum for each phase."""
    spent, now = state.arrays.nanoseconds, state.mesh.worker.nanoseconds()
    if state.control.waking == 0:
        spent[1 + state.control.phase] = spent[1 + state.control.phase] + (now - spent[0])
    spent[0] = now


class PhaseProfile:
    """A GPU's kernel clocks its own phases. On the CPU, each phase gets a launch of its own, which the host times."""

    def __init__(self, clocked: bool, method: str = "") -> None:
        self.clocked, self.method = clocked, method or METHODS[clocked]
        self.by_purpose = dict.fromkeys(PURPOSES, 0.0)

    def add(self, seconds: Mapping[type[Phase], float]) -> None:
        for phase, spent in seconds.items():
            self.by_purpose[phase.purpose] = self.by_purpose.get(phase.purpose, 0.0) + max(spent, 0)

    def seconds(self) -> dict[str, float]:
        return dict(self.by_purpose)
