"""Trees, file names, and files that read back as they were written."""

import errno
import os
import struct
import tracemalloc
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
from synthetic import gas_frame, list_blocks, make_frame, make_grid, make_tree, ramp

from amr.errors import InputError
from amr.storage import Grid, Tree, checkpoint_name, list_frames, read_frame, snapshot_name, write_frame


def contents(frame):
    fields = {name: (values.dtype, values.shape, values.tobytes()) for name, values in frame.fields.items()}
    tree = frame.tree, frame.tree.children.tobytes()
    return frame.kind, frame.time, frame.step, frame.case, dict(frame.resume), tree, list(fields.items())


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a_hdf5_chk_0000.hdf"
    write_frame(path, replace(gas_frame(1, kind="checkpoint"), resume={"dt": 0.1, "retries": 3}))
    return path


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_blocks_in_any_order_sort_into_one_tree(dimensions):
    random, grid = np.random.default_rng(dimensions), make_grid(dimensions)
    blocks = list_blocks(grid, 3, lambda *_: random.random() < 0.4)
    parents = {(level - 1, tuple(i // 2 for i in index)) for level, index in blocks}
    expected = sorted(blocks, key=lambda block: (block[0], block in parents, block[1]))
    row = {block: number for number, block in enumerate(expected)}

    shuffled = [blocks[i] for i in random.permutation(len(blocks))]
    tree, order = Tree.sort(grid, *zip(*shuffled, strict=True))

    assert [shuffled[i] for i in order] == expected
    assert list(zip(tree.level.tolist(), map(tuple, tree.index.tolist()), strict=True)) == expected
    assert tree.leaf.tolist() == [block not in parents for block in expected]
    assert tree.children.tolist() == [
        [
            row.get((level + 1, tuple(2 * i + (c >> axis & 1) for axis, i in enumerate(index))), -1)
            for c in range(2**dimensions)
        ]
        for level, index in expected
    ]


@pytest.mark.parametrize(
    "blocks",
    [
        [(0, 0)],
        [(0, 0), (0, 1), (0, 1)],
        [(0, 0), (0, 1), (1, 0)],
        [(0, 0), (0, 1), (1, 1), (1, 2)],
        [(0, 0), (0, 1), (2, 0), (2, 1)],
    ],
)
def test_blocks_that_form_no_forest_are_refused(blocks):
    with pytest.raises(ValueError, match="block"):
        Tree.sort(make_grid(1, roots=(2,)), *zip(*blocks, strict=True))


def test_block_coordinates_reach_two_to_the_28(tmp_path):
    grid = Grid((0.0,) * 3, (1.0,) * 3, (16,) * 3, 16, (False,) * 3)
    frame = make_frame(make_tree(grid, 28, lambda level, lower, upper: (upper == 1).all()), {"density": ramp})
    write_frame(tmp_path / "deep.hdf", frame)
    tree = read_frame(tmp_path / "deep.hdf").tree
    assert tree.index[-1].tolist() == [2**28 - 1] * 3
    assert tree.leaf.sum() == 7 * 28 + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_frame_reads_back_to_the_bit(tmp_path, dimensions, dtype):
    numbers = {"dt": 0.1 + 0.2, "tiny": 2.0**-1022, "zero": -0.0, "never": np.inf, "whole": 3.0, "count": 2**63 + 1}
    frame = gas_frame(dimensions, kind="checkpoint", dtype=dtype, time=1 / 3, name="crête à 5 €")
    frame = replace(frame, resume=numbers | {"numpy": np.int64(4), "single": np.float32(0.1)})
    write_frame(tmp_path / "é a.hdf", frame)
    found = read_frame(tmp_path / "é a.hdf")
    assert contents(found) == contents(frame)
    assert [type(found.resume[key]) for key in ("whole", "count", "numpy")] == [float, int, int]
    assert struct.pack("d", found.resume["zero"]) == struct.pack("d", -0.0)


def test_the_same_frame_gives_the_same_bytes(tmp_path):
    for name in "ab":
        write_frame(tmp_path / name, gas_frame(2))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_file_written_in_pieces_and_short_writes_has_the_same_bytes(tmp_path, monkeypatch):
    write_frame(tmp_path / "whole", gas_frame(2))
    pwrite = os.pwrite
    monkeypatch.setattr("amr.storage.pieces.PIECE_BYTES", 1001)
    monkeypatch.setattr(os, "pwrite", lambda descriptor, data, offset: pwrite(descriptor, data[:300], offset))
    write_frame(tmp_path / "pieces", gas_frame(2))
    assert (tmp_path / "pieces").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_piece_that_cannot_be_written_leaves_no_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "pwrite", fail)
    with pytest.raises(OSError, match=r"Input/output error.*a\.hdf"):
        write_frame(tmp_path / "a.hdf", gas_frame(2))
    assert not list(tmp_path.iterdir())


def test_every_dataset_carries_the_crc32_of_its_bytes(tmp_path):
    write_frame(tmp_path / "a.hdf", gas_frame(3))
    with h5py.File(tmp_path / "a.hdf") as file:
        names = []
        file.visit(names.append)
        datasets = [file[name] for name in names if isinstance(file[name], h5py.Dataset)]
        assert len(datasets) > 30
        assert [d.attrs["crc32"] for d in datasets] == [zlib.crc32(d[()].tobytes()) for d in datasets]
        assert (file.attrs["format_version"], file.attrs["time"]) == (1, 0.25)


def test_writing_copies_no_field(tmp_path):
    frame = make_frame(make_tree(make_grid(3, block=32), 0), {"density": ramp})
    tracemalloc.start()
    write_frame(tmp_path / "a.hdf", frame)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < frame.fields["density"].nbytes / 4


def test_a_write_that_fails_midway_leaves_the_earlier_file_whole(path):
    resource, before = pytest.importorskip("resource"), path.read_bytes()
    frame, limits = gas_frame(3), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=path.name) as failure:
            write_frame(path, frame)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_file_is_on_disk_before_it_has_its_name(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(os.listdir(tmp_path)))
    write_frame(tmp_path / "a.hdf", gas_frame(1))
    assert seen == [["a.hdf.partial"], ["a.hdf"]]


def test_a_flipped_bit_is_found_or_changes_nothing(path):
    original, expected, random = path.read_bytes(), contents(read_frame(path)), np.random.default_rng(0)
    refused = 0
    for place in random.choice(len(original), 400, replace=False):
        damaged = bytearray(original)
        damaged[place] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        try:
            assert contents(read_frame(path)) == expected
        except InputError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("share", [0, 0.0002, 0.001, 0.1, 0.5, 0.9999])
def test_a_file_that_is_cut_short_is_called_so(path, share):
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match="is cut short"):
        read_frame(path)


def test_a_lock_held_by_another_reader_is_no_obstacle(path):
    fcntl = pytest.importorskip("fcntl")
    with path.open("rb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert read_frame(path).step == 7


def test_only_a_runs_own_files_are_listed_in_order(tmp_path):
    ours = [checkpoint_name("a b", 2), snapshot_name("a b", 9999), snapshot_name("a b", 10000)]
    others = ["a_hdf5_chk_0003.hdf.partial", "a_hdf5_chk_1.hdf", "._a_hdf5_chk_0001.hdf", "notes.hdf", "mesh.png"]
    for name in ours + others:
        (tmp_path / name).touch()
    assert list_frames(tmp_path) == [
        ("checkpoint", 2, tmp_path / "a b_hdf5_chk_0002.hdf"),
        ("snapshot", 9999, tmp_path / "a b_hdf5_plt_cnt_9999.hdf"),
        ("snapshot", 10000, tmp_path / "a b_hdf5_plt_cnt_10000.hdf"),
    ]
    assert list_frames(tmp_path / "absent") == []
