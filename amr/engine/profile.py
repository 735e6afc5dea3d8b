"""Where the solver's time goes. Kernels have no clock, so the host has to watch."""

from collections import Counter

from amr.engine.control import Phase

# Phases by what they are for. Time in any other goes to choosing the next phase.
PURPOSES = {
    "update": (Phase.UPDATE, Phase.CLEAN),
    "reflux and restrict": (Phase.SYNCHRONISE, Phase.MEND),
    "estimate": (Phase.FORGET, Phase.ESTIMATE),
    "subdivide": (Phase.SUBDIVIDE, Phase.FILL),
    "save and restore": (Phase.SAVE, Phase.REWIND, Phase.RESTORE),
    "totals": (Phase.TALLY, Phase.REDUCE, Phase.RECORD),
}
PURPOSE_OF = {int(phase): purpose for purpose, phases in PURPOSES.items() for phase in phases}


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
        totals = dict.fromkeys([*PURPOSES, "schedule"], 0.0)
        for phase, seconds in self.by_phase.items():
            totals[PURPOSE_OF.get(phase, "schedule")] += seconds
        return totals
