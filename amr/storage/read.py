"""Reading frames, whole or a few blocks at a time. A file is open only during a read, and is never locked."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from amr.errors import InputError
from amr.storage import layout, views
from amr.storage.checksum import crc32
from amr.storage.frame import Frame
from amr.storage.tree import Integers, Reals

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SUPERBLOCK_BYTES = 48
_PIECE_BYTES = 16 << 20
_GAP_BYTES = 32 << 10  # up to this much between two blocks is quicker to read than to skip


class BrokenFileError(InputError):
    """A file whose bytes are not a whole HDF5 file, or not the ones that were written."""


class DamagedFileError(BrokenFileError):
    """A file of ours whose bytes have changed since it was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} is damaged: {cause}. Use another copy of it, or an earlier file of the run.")


def read_frame(path: str | os.PathLike[str], verify: bool = True) -> Frame:
    """A frame with its fields in memory. Without `verify`, only the tree and the header are checked."""
    source = FrameFile(path)
    if verify:
        source.verify(source.tables)
    return replace(source.frame, fields={name: source.read(name, verify) for name in source.fields})


def open_frame(path: str | os.PathLike[str], verify: bool) -> Frame:
    """A frame whose fields stay on disk. They give the blocks that they are indexed by."""
    source = FrameFile(path)
    if verify:
        source.verify(source.tables + source.fields)
    fields: dict[str, Any] = {name: _OnDisk(source, name) for name in source.fields}
    return replace(source.frame, fields=fields)


@dataclass(frozen=True)
class _OnDisk:
    source: "FrameFile"
    name: str

    def __getitem__(self, rows: Integers) -> Reals:
        return self.source.read_blocks(self.name, rows)


class FrameFile:
    """A file whose tree and header are read and checked, and whose fields stay on disk until they are asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._location = self.path.absolute()
        with self._open() as file:
            self._check_version(file)
            self.frame, self.fields = layout.decode({name: self._checked(file, name) for name in layout.DESCRIPTION})
            self.dtypes: dict[str, np.dtype] = {name: file[name].dtype for name in self.fields}
            self.checksums = {name: int(file[name].attrs["crc32"]) for name in self.fields}
            for name in self.fields:
                if file[name].shape != (len(self.frame.tree), *self.frame.tree.grid.block_shape):
                    raise DamagedFileError(self.path, f"the shape of {name!r} does not fit the mesh")
            stored = [name for name in file if _stores_bytes(file, name)]
            boxes = [f"{views.VTK_GROUP}/{level}/AMRBox" for level in file[views.VTK_GROUP]]
        self.tables = tuple(name for name in stored + boxes if name not in self.fields)

    def read(self, name: str, verify: bool = True) -> Reals:
        """All of a field."""
        with self._open() as file:
            dataset = self._field(file, name)
            return self._checked(file, name) if verify else dataset[()]

    def read_blocks(self, name: str, rows: Integers) -> Reals:
        """Some blocks of a field, in any order. Their checksum covers the whole field, so it is not checked."""
        wanted, places = np.unique(rows, return_inverse=True)
        values = np.empty((len(wanted), *self.frame.tree.grid.block_shape), self.dtypes[name])
        size = math.prod(values.shape[1:]) * values.itemsize
        apart = (np.diff(wanted) - 1) * size > _GAP_BYTES
        starts = np.flatnonzero(np.r_[len(wanted) > 0, apart | (np.diff(wanted * size // _PIECE_BYTES) > 0)]).tolist()
        with self._open() as file:
            dataset = self._field(file, name)
            for run in map(slice, starts, [*starts[1:], len(wanted)]):
                first, last = int(wanted[run.start]), int(wanted[run.stop - 1])
                span = dataset[first : last + 1]
                values[run] = span if len(span) == run.stop - run.start else span[wanted[run] - first]
        return values if np.array_equal(wanted, rows) else values[places]

    def verify(self, names: tuple[str, ...]) -> None:
        """Raise DamagedFileError unless these datasets match their checksums. Takes little memory."""
        with self._open() as file:
            for name in names:
                dataset, checksum = file[name], 0
                count = max(1, _PIECE_BYTES * len(dataset) // dataset.nbytes)
                for first in range(0, len(dataset), count):
                    checksum = crc32(dataset[first : first + count], checksum)
                self._compare(file, name, checksum)

    def _checked(self, file: h5py.File, name: str) -> NDArray:
        values = file[name][()]
        self._compare(file, name, crc32(values))
        return values

    def _compare(self, file: h5py.File, name: str, checksum: int) -> None:
        if checksum != file[name].attrs["crc32"]:
            raise DamagedFileError(self.path, f"{name!r} does not match its checksum")

    def _field(self, file: h5py.File, name: str) -> h5py.Dataset:
        if name not in file or file[name].attrs["crc32"] != self.checksums[name]:
            raise InputError(f"{self.path} has been replaced since it was opened. Open it again.")
        return file[name]

    def _check_version(self, file: h5py.File) -> None:
        # Other programs use the attribute's name too. Every version of this format keeps the header's.
        if "format_version" not in file.attrs or layout.HEADER not in file:
            raise InputError(f"{self.path} is another program's HDF5 file, not a snapshot or checkpoint of amr.")
        version = int(file.attrs["format_version"])
        if version > layout.FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, newer than the version {layout.FORMAT_VERSION} "
                "that this amr reads. Upgrade taichi-amr."
            )

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        """Through a Python file, HDF5 takes no lock and shares no state with other readers in this process."""
        try:
            stream = self._location.open("rb")
        except FileNotFoundError:
            raise InputError(f"{self.path} does not exist.") from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}.") from None
        with stream:
            start = stream.read(_SUPERBLOCK_BYTES)
            try:
                with h5py.File(stream, "r") as file:
                    yield file
            except InputError:
                raise
            except (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
                raise self._explain(start, error) from error

    def _explain(self, start: bytes, error: Exception) -> InputError:
        if not _SIGNATURE.startswith(start[: len(_SIGNATURE)]):
            return BrokenFileError(f"{self.path} is not an HDF5 file. Give a run's folder, or one of its .hdf files.")
        if len(start) < _SUPERBLOCK_BYTES or "truncated file" in str(error):
            return BrokenFileError(f"{self.path} is cut short. Copy it again, or use an earlier file of the run.")
        return DamagedFileError(self.path, "its HDF5 structure cannot be read")


def _stores_bytes(file: h5py.File, name: str) -> bool:
    """Whether it is a dataset of ours, and neither a link nor a mere fill value."""
    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        return False
    item = file[name]
    return "crc32" in item.attrs and item.id.get_storage_size() > 0
