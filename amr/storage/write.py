"""Writing a frame so that its file is either whole or absent.

HDF5 only lays the file out, in memory, with gaps for the fields. The bytes then go to disk in plain writes,
which copy nothing, release the GIL and h5py's lock, and fail cleanly on a full disk, as HDF5's own do not.
Threads share out the checksums and the fields' bytes. Where ranks share the frame, each writes its own rows.
"""

import errno
import io
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from amr.ranks import ALONE, Team
from amr.storage import layout, pieces, views
from amr.storage.checksum import crc32, raw_bytes
from amr.storage.frame import Frame
from amr.storage.gas import GasView, gas_view
from amr.storage.pieces import Checksums, Piece, Source
from amr.storage.tree import SOLID
from amr.support.atomic import replacing

# From version 1.8 on, HDF5 checksums its own structures. Virtual datasets need 1.10.
_HDF5_VERSIONS = ("v108", "v110")
_THREADS = 8


def write_frame(
    path: str | os.PathLike[str], frame: Frame, before_naming: Callable[[], None] = lambda: None, team: Team = ALONE
) -> None:
    """Write a frame durably, or raise OSError and leave nothing behind.

    `before_naming` is called when the bytes are on disk. If it raises, the file never appears.
    """
    target, gas = Path(path), _checked_view(frame)
    sources, batches = pieces.sources(frame, gas), pieces.batches(frame)
    count = max(1, _THREADS // team.sharers)
    try:
        with ExitStack() as stack:
            threads = stack.enter_context(ThreadPoolExecutor(count, "amr-pieces"))
            sums = {name: threads.map(source.sums, batches) for name, source in sources.items()}
            every = team.gather({name: list(chain.from_iterable(found)) for name, found in sums.items()})
            partial, offsets = target, {}
            if team.leads:
                checksums = {name: Checksums(chain.from_iterable(one[name] for one in every)) for name in sources}
                partial = stack.enter_context(replacing(target))
                offsets = _lay_out(partial, frame, gas, sources, checksums)
            partial, offsets = team.broadcast((partial.absolute(), offsets))
            with open(os.open(partial, os.O_WRONLY), "wb") as file:
                _fill(file.fileno(), math.prod(frame.tree.grid.block_shape), offsets, sources, batches, threads)
                os.fsync(file.fileno())
            team.gather(None)
            before_naming()
        if team.leads:
            _sync_folder(target.parent)
    except OSError as error:
        error.filename = error.filename or str(target)
        raise


def _checked_view(frame: Frame) -> GasView:
    shape = (len(frame.held()), *frame.tree.grid.block_shape)
    for name, values in frame.fields.items():
        if values.shape != shape:
            raise ValueError(f"field {name} has shape {values.shape}, but the tree needs {shape}")
    if frame.tree.grid.has_solid and SOLID not in frame.fields:
        raise ValueError(f"the grid has a solid, but the frame has no field {SOLID}")
    return gas_view(frame)


class _Image(io.RawIOBase):
    """A file in memory that keeps only what is written to it, so that gaps cost nothing."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []  # a later piece overwrites an earlier one
        self.size = 0
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def write(self, data: Any) -> int:
        piece = bytes(data)
        self.pieces.append((self._position, piece))
        self._position += len(piece)
        self.size = max(self.size, self._position)
        return len(piece)

    def readinto(self, buffer: Any) -> int:
        start, found = self._position, bytearray(len(buffer))
        for offset, piece in self.pieces:
            first, last = max(start, offset), min(start + len(found), offset + len(piece))
            if first < last:
                found[first - start : last - start] = piece[first - offset : last - offset]
        memoryview(buffer)[:] = found
        self._position += len(found)
        return len(found)

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size


def _lay_out(
    path: Path, frame: Frame, gas: GasView, sources: Mapping[str, Source], checksums: Mapping[str, Checksums]
) -> dict[str, int]:
    """Write the file without its large datasets, and return where each of those starts."""
    image, offsets, shape = _Image(), {}, frame.shape
    with h5py.File(image, "w", libver=_HDF5_VERSIONS) as file:
        version = layout.version_for(frame.tree.grid)
        file.attrs.update(format_version=version, time=float(frame.time), step=int(frame.step))
        for name, table in (layout.encode(frame) | views.flash_tables(frame, gas)).items():
            file.create_dataset(name, data=table).attrs["crc32"] = np.uint32(crc32(table))
        for name, source in sources.items():
            if source.is_stored:
                offsets[name] = _reserve(file, name, shape, source.dtype, checksums[name](slice(0, shape[0])))
        views.add_gas_names(file, gas)
        views.add_vtk_group(file, frame, checksums)
    with path.open("wb") as disk:
        for offset, piece in image.pieces:
            disk.seek(offset)
            disk.write(piece)
        disk.truncate(image.size)
    return offsets


def _fill(
    descriptor: int,
    cells: int,
    offsets: Mapping[str, int],
    sources: Mapping[str, Source],
    batches: Sequence[Sequence[Piece]],
    threads: Executor,
) -> None:
    """Each full batch is synced at once, so that the disk works while the next are still being copied."""

    def write(name: str, batch: Sequence[Piece]) -> None:
        source = sources[name]
        for row, rows in batch:
            offset = offsets[name] + row * cells * source.dtype.itemsize
            for part in map(raw_bytes, source.parts(rows)):
                while part:
                    count = os.pwrite(descriptor, part, offset)
                    part, offset = part[count:], offset + count
        if batch is not batches[-1]:
            os.fsync(descriptor)

    jobs = [(name, batch) for name in reversed([*offsets]) for batch in batches]  # the slowest go first
    started = [threads.submit(write, *job) for job in jobs]
    wait(started)  # for all, before a failure closes the file
    for job in started:
        job.result()


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: np.dtype, checksum: int) -> int:
    """Make a contiguous dataset without writing its values, and return where they belong."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    dataset = file.create_dataset(name, shape, dtype, dcpl=properties)
    dataset.attrs["crc32"] = np.uint32(checksum)
    return dataset.id.get_offset()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which is from a share that cannot sync a folder
            raise
    finally:
        os.close(descriptor)
