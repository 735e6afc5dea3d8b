"""A run's folder: which files are the run's, and who may write them."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from amr.errors import InputError

CASE, HISTORY, GAUGES = "case.toml", "history.csv", "gauges.csv"
SUMMARY, PICTURE, TRACE = "summary.json", "mesh.png", "trace.json"
FIXED_NAMES = (HISTORY, GAUGES, SUMMARY, PICTURE, TRACE, CASE)
CASE_HEADING = "# The case of the run {name}, with its defaults filled in.\n"


class RunFolder:
    """Held by one run at a time. The lock is the system's, on history.csv, so it ends with the process."""

    def __init__(self, path: Path, name: str, reuse: bool) -> None:
        self.path, self.name = path, name
        try:
            self.made = [folder for folder in (path, *path.parents) if not folder.exists()]
            path.mkdir(parents=True, exist_ok=True)
            self.earlier = self.earlier_run()
            self.check_unused(reuse)
            self.lock = os.open(path / HISTORY, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise InputError(f"Cannot use {path} as the output folder: {error.strerror}.") from None
        if not try_lock(self.lock):
            os.close(self.lock)
            raise InputError(f"Another run is writing to {path}. Wait for it, or choose another --output.")

    def earlier_run(self) -> str | None:
        """The name of the run that the folder holds."""
        with suppress(FileNotFoundError), (self.path / CASE).open(encoding="utf-8", errors="replace") as file:
            heading = re.fullmatch(re.escape(CASE_HEADING).replace(r"\{name\}", "(.+)"), file.readline())
            if heading is None:
                raise InputError(
                    f"{file.name} was not written by a run, which would replace it. Choose another --output."
                )
            return heading[1]
        return self.name if self.frame_files(self.name) else None

    def check_unused(self, reuse: bool) -> None:
        if self.earlier is not None and not reuse:
            raise InputError(
                f"{self.path} already holds a run. Add --resume to continue it, or --overwrite to replace it."
            )
        if self.earlier is None:
            for path in map(self.path.joinpath, FIXED_NAMES):
                if path.exists() and path.stat().st_size:
                    raise InputError(f"{path} belongs to no run, and a run would replace it. Choose another --output.")

    def frame_files(self, name: str) -> list[Path]:
        """The snapshots and checkpoints of the run with that name, unfinished and damaged ones too."""
        pattern = re.compile(re.escape(name) + r"_hdf5_(plt_cnt|chk)_[0-9]{4,}\.hdf(\.partial|\.damaged)?")
        return sorted(path for path in self.path.iterdir() if pattern.fullmatch(path.name))

    def clear(self) -> None:
        """Remove what an earlier run wrote, and nothing else. Its checkpoints go first, so it cannot be half resumed."""
        for path in self.frame_files(self.earlier or self.name):
            path.unlink()
        for name in set(FIXED_NAMES) - {HISTORY, CASE}:
            (self.path / name).unlink(missing_ok=True)

    def replace(self, name: str, write: Callable[[Path], object]) -> None:
        """Write a file that appears under its name only when it is whole."""
        partial = self.path / f".partial.{name}"
        try:
            write(partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def write_text(self, name: str, text: str) -> None:
        self.replace(name, lambda path: path.write_text(text, encoding="utf-8"))

    def write_case(self, text: str) -> None:
        self.write_text(CASE, CASE_HEADING.format(name=self.name) + text)

    def close(self) -> None:
        """Release the folder. If the run never began, leave no trace."""
        with suppress(OSError):
            if os.fstat(self.lock).st_size == 0:
                (self.path / HISTORY).unlink()
                for folder in self.made:
                    folder.rmdir()
        os.close(self.lock)


def try_lock(descriptor: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:  # some cluster file systems have no locks, and must still take runs
            pass
    return True
