"""Numbers that follow from the problem, such as the sizes against which errors are judged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solvers.system import CONTEXT, Part

Ranges = Mapping[str, tuple[float, float]]


class Scales(Part):
    """They are its attributes. Device code reads them from memory, so a change compiles nothing."""

    given: tuple[str, ...] = ()  # those that are set from the case

    def __getattr__(self, name: str) -> Any:
        return getattr(self.holder(name), name)

    def holder(self, name: str) -> Any:
        return self.system.values

    def update(self, **values: float) -> None:
        for name, value in values.items():
            setattr(self.holder(name), name, value)

    @property
    def sizes(self) -> tuple[str, ...]:
        """The names of each primitive field's greatest size."""
        return tuple(f"scale_{n}" for n in range(len(self.system.fields)))

    def size_of(self, field: int) -> Any:
        return getattr(self, self.sizes[field])

    @property
    def measured(self) -> tuple[str, ...]:
        """Those that `calibrate` sets. Checkpoints keep them."""
        return self.sizes

    def defaults(self) -> dict[str, float]:
        return dict.fromkeys(self.sizes, 0.0)

    def calibrate(self, state: Mapping[str, np.ndarray], boundaries: Ranges) -> None:
        """Measure the initial state's shown fields, and the ranges that boundaries give."""
        for size, field in zip(self.sizes, self.system.primitive_fields, strict=True):
            given = [abs(end) for end in boundaries.get(field, ()) if np.isfinite(end)]
            self.update(**{size: max(float(abs(state[field]).max()), *given, 0.0)})

    def measures(self, state: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The values by cell whose extremes are all that `calibrate` looks at."""
        return list(state.values())

    def signature(self) -> tuple[Any, ...]:
        """Systems with equal signatures compile to the same device code."""
        system = self.system
        variable = {CONTEXT, *(name for holder, name in system.variables() if holder is system.equations)}
        fixed = sorted(item for item in vars(system.equations).items() if item[0] not in variable)
        return type(system.equations), repr(fixed), system.coefficients
