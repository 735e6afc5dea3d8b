"""Drawing mesh.png in a second process, which loads matplotlib and its fonts while the run sets up and steps.

A thread would not do: loading is all Python, and would take the interpreter's lock from the run.
"""

import io
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

import numpy as np

from amr.analysis.picture import save_mesh_picture
from amr.analysis.snapshot import Snapshot
from amr.storage import Frame, Grid, Tree
from amr.storage.tree import Integers, Reals
from amr.support.interpreter import python_command


class Painter:
    """The run's end of the pipes. The process writes no file, and ends with the run however that ends."""

    def __init__(self) -> None:
        command = python_command(f"from {__name__} import serve; serve()")
        self.process: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)

    def draw(self, frame: Frame) -> bytes | None:
        """The PNG. None if the process has failed or been killed, as by a signal that a scheduler sends to all."""
        far: dict[str, Any] = {name: _FarField(name) for name in frame.fields}
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            _send(replace(frame, fields=far), self.process.stdin)
            while not isinstance(message := pickle.load(self.process.stdout), bytes):
                name, rows = message
                _send(frame.fields[name][rows], self.process.stdin)
            return message
        return None

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


@dataclass(frozen=True)
class _FarField:
    """A field in the run's memory. Only the blocks that the picture shows cross the pipe."""

    name: str

    def __getitem__(self, rows: Integers) -> Reals:
        _send((self.name, rows), sys.stdout.buffer)
        return pickle.load(sys.stdin.buffer)


def serve() -> None:
    """Draw one block for practice, which loads all that drawing needs, and then the run's frames."""
    tree, _ = Tree.sort(Grid((0.0, 0.0), (1.0, 1.0), (4, 4), 4, (False, False)), [0], [[0, 0]])
    _png(Frame("snapshot", 0.0, 0, tree, {"density": np.ones((1, 1, 4, 4))}, ""))
    while True:
        _send(_png(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _png(frame: Frame) -> bytes:
    picture = io.BytesIO()
    save_mesh_picture(Snapshot(frame), picture)
    return picture.getvalue()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
