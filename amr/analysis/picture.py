"""The picture that a run leaves in its folder."""

import os
import pickle
import sys
import zlib
from io import BytesIO

import numpy as np

from amr.analysis.snapshot import Snapshot
from amr.analysis.water import has_terrain
from amr.storage import Frame, Grid, Tree
from amr.support.painter import send

_QUICK_PNG = {"compress_level": 1, "compress_type": zlib.Z_RLE}


def save_mesh_picture(snapshot: Snapshot, path: str | os.PathLike[str] | BytesIO) -> None:
    """The state with the mesh over it, as a run leaves it in mesh.png. A failed write raises OSError."""
    from matplotlib import rc_context  # which is slow to import, and which reading values does not need

    from amr.analysis.plots import figure, plot, terrain, view

    field = terrain.telling_field(snapshot) if has_terrain(snapshot) else None
    with rc_context({"text.usetex": False}):  # a run must not fail at its end for want of LaTeX
        figure.write(plot.drawn(snapshot, view.View(field)), path, "png", pil_kwargs=_QUICK_PNG)


def serve() -> None:
    """As a `Painter`'s process: draw one block for practice, which loads matplotlib, and then the run's frames."""
    tree, _ = Tree.sort(Grid((0.0, 0.0), (1.0, 1.0), (4, 4), 4, (False, False)), [0], [[0, 0]])
    _png(Frame("snapshot", 0.0, 0, tree, {"density": np.ones((1, 1, 4, 4))}, ""))
    while True:
        send(_png(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _png(frame: Frame) -> bytes:
    picture = BytesIO()
    save_mesh_picture(Snapshot(frame), picture)
    return picture.getvalue()
