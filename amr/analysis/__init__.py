"""Looking at output: values, integrals, plots, exports and comparisons. Nothing here imports Taichi."""

from amr.analysis.maps.export import export_map
from amr.analysis.picture import save_mesh_picture
from amr.analysis.runs import open, snapshots
from amr.analysis.snapshot import Snapshot

__all__ = ["Snapshot", "export_map", "open", "save_mesh_picture", "snapshots"]
