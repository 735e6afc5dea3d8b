"""What lets other programs open our files: tables that yt reads as FLASH, and a VTKHDF group for ParaView."""

from collections.abc import Callable, Mapping
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from amr.storage.checksum import crc32, crc32_repeated
from amr.storage.frame import Frame
from amr.storage.gas import MAGNETIC, GasView
from amr.storage.tree import SOLID

VTK_GROUP = "VTKHDF"
VTK_ZEROS = "vtk zeros"
VTK_HIDDEN = "vtk hidden"
VTK_VECTOR = "magnetic field"  # no field's name holds a space
HIDDEN_CELL = 32  # VTK blanks parents by itself only in 3D, and clears the REFINEDCELL flag


def flash_tables(frame: Frame, gas: GasView) -> dict[str, NDArray]:
    """Unused axes have one cell and span [0, 1]. They are periodic, since yt looks along all axes for a gradient.

    yt counts the root cells as blocks times their size, so a padded mesh states its blocks as fractions.
    Its geographic geometry has the latitude first and an altitude, so a globe is given as a plane of degrees.
    FLASH's unit system "none" says that the magnetic pressure is B^2 / 2, and not B^2 / 8 pi.
    """
    tree, grid = frame.tree, frame.tree.grid
    lower, upper = tree.bounds()

    def per_axis(pattern: str, values: ArrayLike, unused: object) -> dict[str, Any]:
        return {pattern.format(axis): value for axis, value in zip("xyz", _padded(values, unused), strict=True)}

    def table(dtype: str, **values: Any) -> NDArray:
        return np.array(list(values.items()), [("name", "S80"), ("value", dtype)])

    blocks = np.divide(grid.cells, grid.block)
    blocks = np.where(blocks * grid.block < grid.cells, np.nextafter(blocks, np.inf), blocks)  # yt rounds down
    boundaries = np.where(grid.periodic, "periodic", "outflow")
    geometry = "cartesian" if grid.is_geographic else grid.coordinates
    return {
        "file format version": np.array([9], "<i4"),
        "integer scalars": table(
            "<i4",
            dimensionality=grid.dimensions,
            globalnumblocks=len(tree),
            lrefine_min=1,  # without it yt takes the file for a uniform grid
            **per_axis("n{}b", [grid.block] * grid.dimensions, 1),
            **({} if grid.is_padded else per_axis("nblock{}", grid.root_blocks, 1)),
        ),
        "real scalars": table(
            "<f8",
            time=frame.time,
            **per_axis("{}min", grid.lower, 0.0),
            **per_axis("{}max", grid.upper, 1.0),
            **({"gamma": gas.gamma} if gas.gamma else {}),
            **(per_axis("nblock{}", blocks, 1.0) if grid.is_padded else {}),
        ),
        "string scalars": table(
            "S80",
            geometry=geometry,
            **per_axis("{}l_boundary_type", boundaries, "periodic"),
            **({"unitsystem": "none"} if gas.is_magnetised else {}),
        ),
        "unknown names": np.array([[name.encode()] for name in (*frame.fields, *gas.names)]),
        "bounding box": np.stack([_padded(lower, 0.0), _padded(upper, 1.0)], axis=-1),
    }


def add_gas_names(file: h5py.File, gas: GasView) -> None:
    """Those that take no space: links, and datasets that hold only their fill value."""
    for name, target in gas.links.items():
        file[name] = h5py.SoftLink(target)
    for name, value in gas.constants.items():
        _add_constant(file, name, file["density"].shape, file["density"].dtype.type(value))


def add_vtk_group(file: h5py.File, frame: Frame, checksums: Mapping[str, Callable[[slice], int]]) -> None:
    """An OverlappingAMR whose arrays are virtual: they point into the fields and take no space.

    `checksums` are of each dataset's rows. The magnetic field is also given as a vector, if it has any.
    """
    tree, grid = frame.tree, frame.tree.grid
    shape = np.array(grid.block_shape[::-1])
    cells = int(shape.prod())
    top = file.create_group(VTK_GROUP)
    top.attrs.update(Version=(1, 0), Type=np.bytes_("OverlappingAMR"), Origin=_padded(grid.lower, 0.0))

    # VTK counts cells in 32 bits, so it sees deeper levels only through their parents.
    across = int(grid.root_blocks.max()) * grid.block
    levels = [rows for level, rows in enumerate(tree.level_rows()) if across << level < 2**31]
    shown = [int(tree.leaf[rows].sum()) for rows in levels[:-1]] + [levels[-1].stop - levels[-1].start]
    if not grid.has_voids:
        zeros = _add_constant(file, VTK_ZEROS, (max(shown) * cells,), np.uint8(0))

    for level, rows in enumerate(levels):
        group = top.create_group(f"Level{level}")
        group.attrs["Spacing"] = _padded(grid.spacing(level), 0.5**level)  # VTK wants every axis refined
        first = _padded(tree.index[rows], 0) * shape
        boxes = np.stack([first, first + shape - 1], axis=-1).reshape(-1, 6).astype("<i4")
        group.create_dataset("AMRBox", data=boxes).attrs["crc32"] = np.uint32(crc32(boxes))
        arrays, _, _ = map(group.create_group, ("CellData", "PointData", "FieldData"))

        size, visible = len(boxes) * cells, shown[level] * cells
        for name, values in frame.fields.items():
            view = _timeless_layout((size,), values.dtype)
            _point(view, size, name, file[name].shape, rows)
            arrays.create_virtual_dataset(name, view).attrs["crc32"] = np.uint32(checksums[name](rows))
        if VTK_VECTOR in checksums:
            view = _timeless_layout((size, 3), frame.fields[MAGNETIC[0]].dtype)
            for column, name in enumerate(MAGNETIC):
                _point(view, size, name, file[name].shape, rows, column)
            vector = arrays.create_virtual_dataset(VTK_VECTOR, view)
            vector.attrs["crc32"] = np.uint32(checksums[VTK_VECTOR](rows))
        view = _timeless_layout((size,), "u1")
        start, leaves = crc32_repeated(np.uint8(0), visible), slice(rows.start, rows.start + shown[level])
        if visible and grid.has_voids:
            _point(view, visible, VTK_HIDDEN, file[VTK_HIDDEN].shape, leaves)
            start = checksums[VTK_HIDDEN](leaves)
        elif visible:
            _point(view, visible, VTK_ZEROS, zeros.shape, slice(0, visible))
        ghosts = arrays.create_virtual_dataset("vtkGhostType", view, fillvalue=HIDDEN_CELL)
        ghosts.attrs["crc32"] = np.uint32(crc32_repeated(np.uint8(HIDDEN_CELL), size - visible, start))


def void_flags(frame: Frame) -> NDArray[np.uint8]:
    """HIDDEN_CELL in the cells that are wholly solid or lie outside the domain, and 0 in all others."""
    tree, grid, rows = frame.tree, frame.tree.grid, frame.held()
    void = frame.fields[SOLID] >= 1 if grid.has_solid else np.zeros((len(rows), *grid.block_shape), bool)
    for axis, inside in enumerate(grid.cells_inside(tree.level[rows], tree.index[rows]).T):
        cut = np.flatnonzero(inside < grid.block)
        np.moveaxis(void, 3 - axis, 1)[cut] |= (np.arange(grid.block) >= inside[cut, None])[..., None, None]
    return void.view(np.uint8) * np.uint8(HIDDEN_CELL)


def _add_constant(file: h5py.File, name: str, shape: tuple[int, ...], value: np.generic) -> h5py.Dataset:
    """Never written, so never stored."""
    dataset = file.create_dataset(name, shape, value.dtype, fillvalue=value)
    dataset.attrs["crc32"] = np.uint32(crc32_repeated(value, int(dataset.size)))
    return dataset


def _timeless_layout(shape: tuple[int, ...], dtype: DTypeLike) -> h5py.VirtualLayout:
    """h5py stamps virtual datasets with the time of day, which would make the files of equal runs differ."""
    view = h5py.VirtualLayout(shape, dtype)
    view.dcpl.set_obj_track_times(False)
    return view


def _point(view: h5py.VirtualLayout, count: int, name: str, shape: tuple[int, ...], rows: slice, *column: int) -> None:
    """Let a view's first values, or a column's, be some rows of a dataset.

    h5py's VirtualSource would copy itself deeply each time.
    """
    target, source = h5py.h5s.create_simple(view.shape), h5py.h5s.create_simple(shape)
    target.select_hyperslab((0, *column), (count, *[1] * len(column)))
    source.select_hyperslab((rows.start, *[0] * len(shape[1:])), (rows.stop - rows.start, *shape[1:]))
    view.dcpl.set_virtual(target, b".", name.encode(), source)  # "." survives a rename


def _padded(values: ArrayLike, unused: object) -> NDArray:
    """Values per axis, extended to three axes."""
    array = np.asarray(values)
    return np.concatenate([array, np.full((*array.shape[:-1], 3 - array.shape[-1]), unused)], axis=-1)
