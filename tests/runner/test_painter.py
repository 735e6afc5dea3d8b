"""The process that draws mesh.png."""

import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from running import PATIENCE, TUBE, checkpoints, contents
from synthetic import gas_frame

import amr
from amr.analysis import Snapshot, save_mesh_picture
from amr.runner import Run
from amr.storage import Frame, Grid, Tree
from amr.support.painter import Painter


@pytest.fixture
def painter():
    with closing(Painter()) as started:
        yield started


def test_it_draws_what_the_run_would_draw(painter, tmp_path):
    for frame in map(gas_frame, (1, 2, 3)):
        save_mesh_picture(Snapshot(frame), tmp_path / "mesh.png")
        assert painter.draw(frame) == (tmp_path / "mesh.png").read_bytes()


@pytest.mark.parametrize("killed", [False, True])
def test_a_runs_picture_is_that_of_its_last_checkpoint_even_if_the_process_dies(make_case, painter, tmp_path, killed):
    if killed:
        painter.process.kill()
    Run(make_case(TUBE), tmp_path / "run", painter=painter).execute()
    save_mesh_picture(amr.open(checkpoints(tmp_path / "run")[-1]), tmp_path / "expected.png")
    assert contents(tmp_path / "run")["mesh.png"] == (tmp_path / "expected.png").read_bytes()


def test_a_frame_is_sent_while_a_writer_uses_it(painter, monkeypatch):
    """The tree is too large for one write to the pipe, and between two of them it gains a cached table."""
    grid = Grid((0.0, 0.0), (1.0, 1.0), (512, 512), 4, (False, False))
    tree, _ = Tree.sort(grid, [0] * 128**2, np.indices((128, 128)).reshape(2, -1).T)
    frame, pipe = Frame("snapshot", 0.0, 0, tree, {"density": np.ones((len(tree), 1, 4, 4))}, ""), painter.process.stdin
    busy = SimpleNamespace(write=lambda data: tree.leaf.all() and pipe.write(data), flush=pipe.flush, close=pipe.close)
    monkeypatch.setattr(painter.process, "stdin", busy)
    assert painter.draw(frame).startswith(b"\x89PNG")


def test_it_ends_when_a_killed_run_leaves_its_pipe(painter):
    painter.process.stdin.close()
    painter.process.wait(PATIENCE)
    assert painter.process.stdout.read() == b""


def test_it_imports_nothing_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [folder for folder in sys.path if folder])
    with closing(Painter()) as painter:
        assert painter.draw(gas_frame(1)).startswith(b"\x89PNG")
