"""The picture that a run leaves in its folder."""

import os
from io import BytesIO

from amr.analysis.snapshot import Snapshot

_QUICK_PNG = {"compress_level": 3}


def save_mesh_picture(snapshot: Snapshot, path: str | os.PathLike[str] | BytesIO) -> None:
    """The state with the mesh over it, as a run leaves it in mesh.png. A failed write raises OSError."""
    from matplotlib import rc_context  # which is slow to import, and which reading values does not need

    from amr.analysis.plots import figure, plot, terrain, view

    field = terrain.telling_field(snapshot) if terrain.has_terrain(snapshot) else None
    with rc_context({"text.usetex": False}):  # a run must not fail at its end for want of LaTeX
        figure.write(plot.drawn(snapshot, view.View(field)), path, "png", pil_kwargs=_QUICK_PNG)
