"""Adaptive mesh refinement for conservation laws, run entirely on the GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from amr.errors import AmrError, InputError, RunError
from amr.support.version import VERSION

if TYPE_CHECKING:
    from amr.analysis import Snapshot, open, snapshots
    from amr.case import Case, load_case
    from amr.runner import Result, run
    from amr.simulation import Simulation

__version__ = VERSION
__all__ = [
    "AmrError",
    "Case",
    "InputError",
    "Result",
    "RunError",
    "Simulation",
    "Snapshot",
    "export_map",
    "load_case",
    "open",
    "run",
    "snapshots",
]

# Names load on first use, so that reading a file never imports Taichi and `amr --help` is quick.
_HOMES = {
    "Case": "amr.case",
    "Result": "amr.runner",
    "Simulation": "amr.simulation",
    "Snapshot": "amr.analysis",
    "export_map": "amr.analysis",
    "load_case": "amr.case",
    "open": "amr.analysis",
    "run": "amr.runner",
    "snapshots": "amr.analysis",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'amr' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
