"""Where the solver's time goes. Kernels have no clock, so the host has to watch."""

from collections import Counter

from amr.engine.control import Phase

# Phases by what they are for. Each lasts until the next is published, so it includes choosing that one.
PURPOSES = {
    "update": (Phase.UPDATE, Phase.CLEAN),
    "reflux and restrict": (Phase.SYNCHRONISE, Phase.MEND),
    "estimate": (Phase.FORGET, Phase.ESTIMATE),
    "subdivide": (Phase.SUBDIVIDE, Phase.FILL),
    "save and restore": (Phase.SAVE, Phase.REWIND, Phase.RESTORE),
    "totals": (Phase.TALLY, Phase.REDUCE, Phase.RECORD),
}


class Profile:
    """On CUDA, the running kernel's phase is sampled. On the CPU, each phase gets a launch of its own, and is timed."""

    def __init__(self, sampled: bool) -> None:
        self.sampled = sampled
        self.by_phase: dict[int, float] = {}

    @property
    def method(self) -> str:
        if self.sampled:
            return "sampled from the running kernel"
        return "timed with a launch per phase, less the time of an empty launch"

    def add(self, weights: Counter[int], seconds: float) -> None:
        for phase, weight in weights.items():
            self.by_phase[phase] = self.by_phase.get(phase, 0.0) + max(seconds, 0) * weight / weights.total()

    def seconds(self) -> dict[str, float]:
        return {name: sum(self.by_phase.get(phase, 0.0) for phase in phases) for name, phases in PURPOSES.items()}
