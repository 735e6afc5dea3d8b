"""Finding the states of a run in its folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from amr.analysis.snapshot import Snapshot
from amr.errors import InputError
from amr.storage import FrameFile, list_frames


def open(path: str | os.PathLike[str]) -> Snapshot:
    """A snapshot or checkpoint, or the latest of either in a run's folder. Fields are read when they are used."""
    if not Path(path).is_dir():
        return Snapshot(FrameFile(path))
    while True:
        newest = {kind: file for kind, _, file in list_frames(path)}.values()
        if not newest:
            raise InputError(f"{path} holds no snapshot or checkpoint. Give the folder that a run wrote to.")
        try:
            files = [FrameFile(file) for file in newest]
        except InputError:
            if all(map(os.path.lexists, newest)):
                raise
            continue  # a run has just replaced its checkpoint with a newer one
        return Snapshot(max(files, key=lambda file: (file.frame.time, file.frame.kind == "snapshot")))


def snapshots(folder: str | os.PathLike[str]) -> Iterator[Snapshot]:
    """The snapshots of a run in order of time, each opened when its turn comes."""
    return map(open, snapshot_paths(folder))


def snapshot_paths(folder: str | os.PathLike[str]) -> list[Path]:
    paths = [path for kind, _, path in list_frames(folder) if kind == "snapshot"]
    if not paths:
        raise InputError(f"{folder} is not a folder with snapshots. Give the folder that a run wrote to.")
    return paths
