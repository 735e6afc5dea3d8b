"""Looking at output: values, integrals, plots, exports and comparisons. Nothing here imports Taichi."""

from amr.analysis.runs import open, snapshots
from amr.analysis.snapshot import Snapshot, save_mesh_picture

__all__ = ["Snapshot", "open", "save_mesh_picture", "snapshots"]
