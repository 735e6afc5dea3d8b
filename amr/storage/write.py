"""Writing a frame so that its file is either whole or absent.

HDF5 only lays the file out, in memory, with gaps for the fields. The bytes then go to disk in plain writes,
which copy nothing, release the GIL and h5py's lock, and fail cleanly on a full disk, as HDF5's own do not.
Threads share out the checksums and the fields' bytes.
"""

import errno
import io
import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from zlib_ng import zlib_ng

from amr.storage import layout, views
from amr.storage.checksum import crc32, raw_bytes
from amr.storage.frame import Frame
from amr.storage.tree import Reals
from amr.support.atomic import replacing

# From version 1.8 on, HDF5 checksums its own structures. Virtual datasets need 1.10.
_HDF5_VERSIONS = ("v108", "v110")
_THREADS = 8
_PIECE_BYTES = 32 << 20


def write_frame(path: str | os.PathLike[str], frame: Frame, before_naming: Callable[[], None] = lambda: None) -> None:
    """Write a frame durably, or raise OSError and leave nothing behind.

    `before_naming` is called when the bytes are on disk. If it raises, the file never appears.
    """
    target = Path(path)
    try:
        with replacing(target) as partial:
            with partial.open("wb") as file, ThreadPoolExecutor(_THREADS, "amr-pieces") as threads:
                image, gaps = _lay_out(frame, threads)
                for offset, piece in image.pieces:
                    file.seek(offset)
                    file.write(piece)
                file.truncate(image.size)
                _fill(file.fileno(), gaps, threads)
                os.fsync(file.fileno())
            before_naming()
        _sync_folder(target.parent)
    except OSError as error:
        error.filename = error.filename or str(target)
        raise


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


def _lay_out(frame: Frame, threads: Executor) -> tuple[_Image, list[tuple[int, memoryview]]]:
    """The file without its fields, and each field's offset and bytes."""
    shape = (len(frame.tree), *frame.tree.grid.block_shape)
    for name, values in frame.fields.items():
        if values.shape != shape:
            raise ValueError(f"field {name} has shape {values.shape}, but the tree needs {shape}")
    levels = frame.tree.level_rows()
    checksums = threads.map(lambda values: [crc32(values[rows]) for rows in levels], frame.fields.values())
    level_checksums = dict(zip(frame.fields, checksums, strict=True))

    image, gaps = _Image(), []
    with h5py.File(image, "w", libver=_HDF5_VERSIONS) as file:
        file.attrs.update(format_version=layout.FORMAT_VERSION, time=float(frame.time), step=int(frame.step))
        for name, table in (layout.encode(frame) | views.flash_tables(frame)).items():
            file.create_dataset(name, data=table).attrs["crc32"] = np.uint32(crc32(table))
        for name, values in frame.fields.items():
            checksum = 0
            for rows, part in zip(levels, level_checksums[name], strict=True):
                checksum = zlib_ng.crc32_combine(checksum, part, values[rows].nbytes)
            gaps.append((_reserve(file, name, values, checksum), raw_bytes(values)))
        views.add_vtk_group(file, frame, level_checksums)
    return image, gaps


def _fill(descriptor: int, gaps: list[tuple[int, memoryview]], threads: Executor) -> None:
    """Each full piece is synced at once, so that the disk works while the next are still being copied."""

    def write(offset: int, piece: memoryview) -> None:
        done = 0
        while done < len(piece):
            done += os.pwrite(descriptor, piece[done:], offset + done)
        if done == _PIECE_BYTES:
            os.fsync(descriptor)

    pieces = [(at + n, data[n : n + _PIECE_BYTES]) for at, data in gaps for n in range(0, len(data), _PIECE_BYTES)]
    list(threads.map(lambda placed: write(*placed), pieces))


def _reserve(file: h5py.File, name: str, values: Reals, checksum: int) -> int:
    """Make a contiguous dataset without writing its values, and return where they belong."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    dataset = file.create_dataset(name, values.shape, values.dtype, dcpl=properties)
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
