"""The names of a run's files. yt needs "hdf5_plt_cnt" or "hdf5_chk" in them, and ParaView the ending ".hdf"."""

import os
import re
from pathlib import Path

from amr.storage.frame import Kind

_NAME = re.compile(r".+_hdf5_(plt_cnt|chk)_([0-9]{4,})\.hdf")
_KINDS: dict[str, Kind] = {"plt_cnt": "snapshot", "chk": "checkpoint"}


def snapshot_name(name: str, number: int) -> str:
    return f"{name}_hdf5_plt_cnt_{number:04d}.hdf"


def checkpoint_name(name: str, number: int) -> str:
    return f"{name}_hdf5_chk_{number:04d}.hdf"


def list_frames(folder: str | os.PathLike[str]) -> list[tuple[Kind, int, Path]]:
    """The checkpoints, then the snapshots, of a folder, by number. A missing folder has none."""
    matches = ((_NAME.fullmatch(path.name), path) for path in Path(folder).glob("*.hdf"))
    return sorted(
        (_KINDS[match[1]], int(match[2]), path)
        for match, path in matches
        if match and not path.name.startswith("._")  # macOS leaves these beside files on foreign disks
    )
