"""The HDF5 files of a run: what they hold, how they are written and how they are read."""

from amr.storage.frame import Frame
from amr.storage.layout import FORMAT_VERSION
from amr.storage.names import checkpoint_name, list_frames, snapshot_name
from amr.storage.read import BrokenFileError, DamagedFileError, FrameFile, open_frame, read_frame
from amr.storage.tree import Grid, Tree
from amr.storage.write import write_frame

__all__ = [
    "FORMAT_VERSION",
    "BrokenFileError",
    "DamagedFileError",
    "Frame",
    "FrameFile",
    "Grid",
    "Tree",
    "checkpoint_name",
    "list_frames",
    "open_frame",
    "read_frame",
    "snapshot_name",
    "write_frame",
]
