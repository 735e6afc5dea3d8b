"""The groups into which a cell's stored fields fall.

| Role      | A step                                 | A finer level                          | For example        |
|-----------|----------------------------------------|----------------------------------------|--------------------|
| evolved   | changes it by fluxes and sources       | gets it by `Transfer.prolong`          | density            |
| auxiliary | reads it with the halo, and leaves it  | samples it anew, from an `Auxiliary`   | terrain            |
| record    | hands it to `Records.track` at the end | gets it by `Transfer.prolong`          | the highest water  |
| slope     | changes it by the field on the edges   | gets it without divergence             | `magnetic_x_slope` |

The first two make up the state that the equations see. The others follow it, and never enter a tile.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from amr.device import Segment, Traced
from solvers.system import System
from solvers.types import Index, Real, Static

Role = Enum("Role", "EVOLVED AUXILIARY RECORD SLOPE")


@dataclass(frozen=True)
class FieldGroup:
    role: Role
    places: tuple[int, ...]  # in a stored state


def field_groups(system: System) -> tuple[FieldGroup, ...]:
    roles = [Role.AUXILIARY if name == system.terrain_field else Role.EVOLVED for name in system.fields]
    slopes = system.dimensions * system.is_magnetic
    roles += [Role.RECORD] * (len(system.record_fields) - slopes) + [Role.SLOPE] * slopes
    return tuple(FieldGroup(role, tuple(n for n, other in enumerate(roles) if other is role)) for role in Role)


class Auxiliary(Traced):
    """Device code that gives the auxiliary field in any cell of any level. This one serves equations that have none."""

    def __init__(self, geometry: Any, means: Segment) -> None:
        """`means` has the field on each level from the roots to `tree.auxiliary_level`, with x varying fastest."""
        self.geometry, self.means = geometry, means

    def value(self, block: Static, cell: Index) -> Real:
        return 0.0
