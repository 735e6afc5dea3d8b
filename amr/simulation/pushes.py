"""The momentum that walls and the hoop stress have given, and the force on a solid that follows from it.

Many phases take part in those pushes, and all else that changes a total is booked. So they are what the books leave
over in each component of momentum that has one: the radial one in curved coordinates, and with a solid all. A solid
changes the angular momentum only if it does not slip.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from amr.engine.log import ROW_HEAD
from amr.simulation.logbook import Logbook

SIGNS = {"inflow": 1, "outflow": -1, "source": 1, "fix": 1}


class Pushes:
    """In the device's units."""

    def __init__(self, logbook: Logbook, reversed_fields: NDArray[np.bool_], resume: Mapping[str, float]) -> None:
        """`reversed_fields` says which a mirror across each axis reverses. They are the components of momentum."""
        self.logbook, layout = logbook, logbook.layout
        self.pushed = np.array(reversed_fields[: None if layout.domain.solid else 1].any(axis=0))
        self.pushed[layout.domain.swirl] |= layout.domain.swirl > 0 and layout.domain.no_slip
        self.components = np.zeros((layout.booked, layout.dimensions * layout.domain.solid))
        if layout.domain.solid:
            self.components[reversed_fields.argmax(axis=1), range(layout.dimensions)] = reversed_fields.any(axis=1)
            self.components[:, 0] *= not layout.domain.curvature  # radial pushes cancel around the axis
        self.keys = [f"books.unpushed.{field}" for field in logbook.booked]
        self.opening = np.array([resume[key] for key in self.keys]) if self.keys[0] in resume else None
        self.latest: NDArray[np.float64] | None = None

    def carried(self) -> dict[str, float]:
        return dict(zip(self.keys, [] if self.opening is None else self.opening.tolist(), strict=False))

    def annotate(self, log: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows of the log, with each field's push since t = 0, and the mean force over each step."""
        logbook, layout = self.logbook, self.logbook.layout
        entries = log[:, logbook.entries].reshape(len(log), layout.accounts, layout.booked)
        left = log[:, logbook.sums] - sum(
            sign * entries[:, n] for n, sign in zip(range(layout.accounts), SIGNS.values(), strict=False)
        )
        if self.opening is None:
            self.opening = left[0]
        pushes = self.pushed * (left - self.opening)
        series = np.vstack([pushes[:1] if self.latest is None else self.latest, pushes])
        self.latest, dt = series[-1], log[:, ROW_HEAD - 2, None]
        forces = -np.diff(series, axis=0) @ self.components / np.where(dt > 0, dt, 1) + 0.0
        return np.hstack([log, pushes, forces])
