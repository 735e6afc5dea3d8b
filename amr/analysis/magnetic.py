"""Fields that follow from a magnetic one, in units where its pressure is B^2 / 2 and the current is its curl."""

from collections.abc import Collection
from functools import partial

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.analysis.vectors import curl, curl_size
from amr.storage.gas import DIV_B, MAGNETIC, face_slopes
from amr.storage.tree import Reals

CURRENTS = ("current_x", "current_y", "current_z")
# A tracer, a parameter or a case's own field may take any of these names, so none is defined through another.
MAGNETIC_DERIVED = ("magnetic_field", "magnetic_pressure", "beta", "alfven_speed", *CURRENTS, "current")


def magnetic_fields(known: Collection[str], axes: str) -> dict[str, Formula]:
    """The formulas for a file that stores or derives the `known` fields."""
    formulas: dict[str, Formula] = {
        "magnetic_field": lambda q: np.sqrt(2 * magnetic_pressure(q)),
        "magnetic_pressure": magnetic_pressure,
        **({"beta": lambda q: q["pressure"] / magnetic_pressure(q)} if "pressure" in known else {}),
        "alfven_speed": lambda q: np.sqrt(2 * magnetic_pressure(q) / q["density"]),
        **{name: partial(curl, "magnetic", axis) for axis, name in enumerate(CURRENTS)},
        "current": partial(curl_size, "magnetic"),
    }
    if all(name in known for name in face_slopes(axes)):
        formulas[DIV_B] = partial(_divergence, axes)
    return formulas


def magnetic_pressure(q: Blocks) -> Reals:
    """Which is also the field's energy per volume."""
    return 0.5 * np.asarray(sum(q[name] ** 2 for name in MAGNETIC))


def _divergence(axes: str, q: Blocks) -> Reals:
    """A cell's two faces across an axis differ by twice its slope."""
    return np.asarray(sum(2 * q[name] / width for name, width in zip(face_slopes(axes), q.spacing, strict=True)))
