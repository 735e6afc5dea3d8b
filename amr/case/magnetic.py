"""What magnetohydrodynamics does not work with."""

from collections.abc import Iterator

from amr.case.messages import Fault
from amr.case.tables import CaseTables
from solvers.system import is_magnetic

KIND = 'kind = "mhd"'


def magnetic_faults(case: CaseTables) -> Iterator[Fault]:
    if not is_magnetic(case.physics()):
        return
    if case.equations.code:
        cause = (
            f"names a class that extends MHD, which cannot be extended. Use {KIND}, with equations.rates for sources."
        )
        yield ("equations", "kind"), ValueError(cause)
    if case.mesh.coordinates != "cartesian":
        yield ("mesh", "coordinates"), ValueError(f"is {case.mesh.coordinates}, which does not work with {KIND}.")
    if case.mesh.solid is not None:
        yield ("mesh", "solid"), ValueError(f"does not work with {KIND}.")
    if case.scheme.reconstruction != "linear":
        cause = f'is {case.scheme.reconstruction}, which does not work with {KIND}. Use "linear".'
        yield ("scheme", "reconstruction"), ValueError(cause)
    for key, side in case.boundary.by_name().items():
        for part in (part for part in side if part.kind == "no_slip"):
            for name in (name for name, given in part.fields.items() if name != "temperature" and given.constant != 0):
                yield ("boundary", key, name), ValueError(f"moves a wall, which does not work with {KIND}.")
