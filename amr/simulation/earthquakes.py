"""The uplift of a case's faults and files, which is added to its bed and to its first surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from numpy.typing import ArrayLike

from amr.case import Case
from amr.expressions.expression import Opaque, as_array
from amr.expressions.operations import Array
from amr.inputs.okada import Uplift

tabulated = lru_cache(maxsize=1)(Uplift)


@dataclass(frozen=True)
class Sum(Opaque):
    terms: Sequence[Any]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(term.variables for term in self.terms))

    def evaluate(self, **arrays: ArrayLike) -> Array:
        return as_array(sum(term.evaluate(**arrays) for term in self.terms))


def uplift_of(case: Case) -> Sum | None:
    terms, mesh = case.equations.terms, case.mesh
    parts = [tabulated(terms["faults"], mesh.lower, mesh.upper, mesh.radius)] if terms.get("faults") else []
    parts += [terms["uplift"].source] if "uplift" in terms else []
    return Sum(parts) if parts else None
