"""The scales of a problem of shallow water."""

import math
from collections.abc import Mapping

import numpy as np

from solvers.scales import Ranges, Scales

NOISE = 1000  # rounding errors: a difference of surfaces below this many is not a wave
THIN = 0.05  # water shallower than this share of the problem's scale is judged as if it were that deep


class WaterScales(Scales):
    measured = ("wave_height", "thin_depth", "flat")
    given = (
        "has_sea",  # 1 if the case starts with water that stands level
        "sea_rise",  # how far above that level tides, waves, rain and rivers may bring it
        "rainfall",  # the mean depth that falls in the whole run
        "fed_depth",  # that inlets or rain can be expected to bring
        "lifted",  # 1 if an earthquake has raised the bed with the sea, so that its first wave shows in no depth
    )

    def defaults(self) -> dict[str, float]:
        return (
            super().defaults()
            | dict.fromkeys(self.given, 0.0)
            | {"wave_height": math.inf, "thin_depth": THIN, "flat": 0.0}
        )

    def measures(self, state: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        wet = state["depth"] > self.system.dry_depth
        surfaces = [np.where(wet, state["surface"], end) for end in (-np.inf, np.inf)]
        return [*super().measures(state), *surfaces, self.stirring(state)]

    def stirring(self, state: Mapping[str, np.ndarray]) -> np.ndarray:
        """The height of a wave in which the water moves as fast as it does."""
        return state["max_speed"] * np.sqrt(state["depth"] / self.system.gravity)

    def calibrate(self, state: Mapping[str, np.ndarray], boundaries: Ranges) -> None:
        """Errors are judged against the depth, but in deep water against the height of the problem's waves."""
        water = self.system
        depth, wet = state["depth"], state["depth"] > water.dry_depth
        levels = [*filter(np.isfinite, boundaries.get("surface", ()))]
        levels += [state["surface"][wet].min(), state["surface"][wet].max()] if wet.any() else []
        moving = float(self.stirring(state).max())
        height = max(float(np.ptp(levels)) if levels else 0.0, moving)
        noise = NOISE * np.finfo(depth.dtype).eps * (abs(state["bed"]).max() + depth.max())
        height = height if height > noise else math.inf
        thin_depth = THIN * min(height, float(depth.max()) or self.fed_depth or 1e5 * water.dry_depth)
        self.update(wave_height=height, thin_depth=thin_depth, flat=float(np.ptp(state["bed"]) == 0))
