"""An ocean that is refined to a harbour's survey, so that its terrain needs tiles."""

import numpy as np

LEVEL, CELL = 11, 1 / 2**11  # the roots are a degree wide
OCEAN = """
[equations]
kind = "shallow_water"

[mesh]
coordinates = "geographic"
lower = [170, 40]
upper = [202, 72]
cells = [32, 32]
block = 8
max_level = 11

[initial]
bed = 0
surface = 0

[boundary]
default = "wall"

[[refine.regions]]
where = "hypot(x - 185.02, y - 60.02) < 0.012 and t > 0"
min_level = 11

[time]
end = 0.5
max_steps = 4

[output]
gauges = { quay = [185.01, 60.01] }
"""


def write_grid(path, values, corner, size):
    header = (
        f"ncols {len(values)}\nnrows {values.shape[1]}\nxllcorner {corner[0]}\nyllcorner {corner[1]}\ncellsize {size}"
    )
    np.savetxt(path, values.T[::-1], header=header, comments="")
    return {"file": str(path)}


def surveyed_harbour(make_case, tmp_path):
    """The case, and the survey that lies on its finest cells."""
    random = np.random.default_rng(3)
    survey = random.uniform(-12, 2, (96, 96))
    ocean = write_grid(tmp_path / "ocean.asc", random.uniform(-60, -20, (128, 128)), (170, 40), 0.25)
    bed = [ocean, write_grid(tmp_path / "survey.asc", survey, (-175, 60), CELL)]
    rain = [0, {"where": "185.015 < x < 185.025 and 60.015 < y < 60.025", "value": 1e-3}]
    return lambda **changes: make_case(OCEAN, initial__bed=bed, equations__rain=rain, **changes), survey
