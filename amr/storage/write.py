"""Writing a frame so that its file is either whole or absent.

HDF5 only lays the file out, in memory, with gaps for the fields. The bytes then go to disk in plain writes,
which copy nothing, release the GIL and h5py's lock, and fail cleanly on a full disk, as HDF5's own do not.
Threads share out the checksums and the fields' bytes.
"""

import errno
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from amr.storage import layout, views
from amr.storage.checksum import crc32, crc32_joined, raw_bytes
from amr.storage.frame import Frame
from amr.storage.gas import MAGNETIC, Formula, gas_view
from amr.storage.tree import SOLID, Reals
from amr.support.atomic import replacing

# From version 1.8 on, HDF5 checksums its own structures. Virtual datasets need 1.10.
_HDF5_VERSIONS = ("v108", "v110")
_THREADS = 8
_PIECE_BYTES = 32 << 20
_PART_CELLS = 1 << 16  # of a computed field at a time, so that they stay in the cache

_Piece = tuple[int, Iterable[memoryview]]  # an offset, and the bytes from there on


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


def _lay_out(frame: Frame, threads: Executor) -> tuple[_Image, list[_Piece]]:
    """The file without its fields, and the pieces that fill the gaps."""
    shape = (len(frame.tree), *frame.tree.grid.block_shape)
    for name, values in frame.fields.items():
        if values.shape != shape:
            raise ValueError(f"field {name} has shape {values.shape}, but the tree needs {shape}")
    if frame.tree.grid.has_solid and SOLID not in frame.fields:
        raise ValueError(f"the grid has a solid, but the frame has no field {SOLID}")
    levels, gas = frame.tree.level_rows(), gas_view(frame)
    checksums = threads.map(lambda values: [crc32(values[rows]) for rows in levels], frame.fields.values())
    computed = {name: _Computed(formula, frame.fields["density"], threads) for name, formula in gas.computed.items()}
    level_checksums = dict(zip(frame.fields, checksums, strict=True))
    if gas.is_magnetised:
        vectors = ([frame.fields[name][rows].reshape(-1) for name in MAGNETIC] for rows in levels)
        level_checksums[views.VTK_VECTOR] = [_vector_checksum(components, threads) for components in vectors]

    image = _Image()
    gaps: list[_Piece] = []
    with h5py.File(image, "w", libver=_HDF5_VERSIONS) as file:
        version = layout.version_for(frame.tree.grid)
        file.attrs.update(format_version=version, time=float(frame.time), step=int(frame.step))
        for name, table in (layout.encode(frame) | views.flash_tables(frame, gas)).items():
            file.create_dataset(name, data=table).attrs["crc32"] = np.uint32(crc32(table))
        for name, values in frame.fields.items():
            checksum = crc32_joined(zip(level_checksums[name], (values[rows].nbytes for rows in levels), strict=True))
            offset, data = _reserve(file, name, values, checksum), raw_bytes(values)
            gaps += [(offset + n, [data[n : n + _PIECE_BYTES]]) for n in range(0, len(data), _PIECE_BYTES)]
        for name, field in computed.items():
            gaps[:0] = field.pieces(_reserve(file, name, field.like, field.checksum()))  # the slowest go first
        views.add_gas_names(file, gas)
        views.add_vtk_group(file, frame, level_checksums)
    return image, gaps


def _vector_checksum(components: Sequence[Reals], threads: Executor) -> int:
    """Of an array with a column for each, which is never whole in memory."""

    def part(first: int) -> tuple[int, int]:
        rows = np.stack([values[first : first + _PART_CELLS] for values in components], axis=1)
        return crc32(rows), rows.nbytes

    return crc32_joined(threads.map(part, range(0, components[0].size, _PART_CELLS)))


class _Computed:
    """A field that is never whole in memory. It is worked out twice: for its checksum, and as it is written."""

    def __init__(self, formula: Formula, like: Reals, threads: Executor) -> None:
        self.formula, self.like = formula, like
        self.starts = range(0, like.size, _PIECE_BYTES // like.itemsize)
        self.checksums = threads.map(
            lambda start: [(crc32(part), part.nbytes) for part in self.parts(start)], self.starts
        )

    def parts(self, start: int) -> Iterator[Reals]:
        """The piece that starts at a cell. Each part overwrites the last."""
        stop = min(start + self.starts.step, self.like.size)
        buffer = np.empty(min(_PART_CELLS, stop - start))
        for first in range(start, stop, _PART_CELLS):
            out = buffer[: stop - first]
            with np.errstate(all="ignore"):
                part = self.formula(slice(first, first + len(out)), out).astype(self.like.dtype, copy=False)
            yield part

    def checksum(self) -> int:
        return crc32_joined(chain.from_iterable(self.checksums))

    def pieces(self, offset: int) -> list[_Piece]:
        return [(offset + start * self.like.itemsize, map(raw_bytes, self.parts(start))) for start in self.starts]


def _fill(descriptor: int, gaps: list[_Piece], threads: Executor) -> None:
    """Each full piece is synced at once, so that the disk works while the next are still being copied."""

    def write(offset: int, parts: Iterable[memoryview]) -> None:
        done = 0
        for part in parts:
            while part:
                count = os.pwrite(descriptor, part, offset + done)
                part, done = part[count:], done + count
        if done == _PIECE_BYTES:
            os.fsync(descriptor)

    list(threads.map(lambda piece: write(*piece), gaps))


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
