"""Drawing mesh.png in a second process, which loads matplotlib and its fonts while the run sets up and steps.

A thread would not do: loading is all Python, and would take the interpreter's lock from the run. This module imports
nothing large, so that the process can be started first of all.
"""

import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

from amr.support.interpreter import python_command

SERVE = "import gc; gc.disable(); from amr.analysis.picture import serve; serve()"


class Painter:
    """The run's end of the pipes. The process writes no file, and ends with the run however that ends."""

    def __init__(self) -> None:
        self.process: Any = Popen(
            python_command(SERVE), stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )

    def draw(self, frame: Any) -> bytes | None:
        """The PNG. None if the process has failed or been killed, as by a signal that a scheduler sends to all."""
        tree = replace(frame.tree)  # a writer's thread may add cached tables to the frame's own while it is pickled
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            send(replace(frame, tree=tree, fields={name: FarField(name) for name in frame.fields}), self.process.stdin)
            while not isinstance(message := pickle.load(self.process.stdout), bytes):
                name, rows = message
                send(frame.fields[name][rows], self.process.stdin)
            return message
        return None

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.process.kill()


@dataclass(frozen=True)
class FarField:
    """A field in the run's memory. Only the blocks that the picture shows cross the pipe."""

    name: str

    def __getitem__(self, rows: Any) -> Any:
        send((self.name, rows), sys.stdout.buffer)
        return pickle.load(sys.stdin.buffer)


def send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
