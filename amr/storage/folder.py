"""A run's folder: which files are the run's, and who may write them."""

import os
import re
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from io import FileIO
from pathlib import Path

from amr.errors import InputError
from amr.storage.lock import FileLock
from amr.support.atomic import replacing

CASE, HISTORY, GAUGES, SECTIONS = "case.toml", "history.csv", "gauges.csv", "sections.csv"
SUMMARY, PICTURE, TRACE = "summary.json", "mesh.png", "trace.json"
ALWAYS, SOMETIMES = (SUMMARY, PICTURE, HISTORY, CASE), (GAUGES, SECTIONS, TRACE)
CASE_HEADING = "# The case of the run {name}, with its defaults filled in.\n"
OPENINGS = {  # by which a run's file is told from someone else's of the same name
    CASE: re.escape(CASE_HEADING).replace(r"\{name\}", "(.+)"),
    HISTORY: r"step,time,dt,blocks_0,",
    GAUGES: r"time,[^,]+\.\w+[,\n]|$|(t|ti|tim|time|time,[^,\n]*)\Z",  # or is cut short before that
    SECTIONS: r"time,[^\W\d]|$|(t|ti|tim|time|time,)\Z",
    TRACE: r'\{"traceEvents": \[\{"ph": "M"',
}


class RunFolder:
    """Held by one run at a time. The lock is on history.csv."""

    def __init__(self, path: Path, name: str, reuse: bool, extras: Collection[str] = ()) -> None:
        """`extras` are those of SOMETIMES that this run writes."""
        self.path, self.name = path, name
        self.lock = FileLock(path / HISTORY)
        self.turns = threading.Lock()  # of the threads that write, at taking `lock` again
        self.made: list[Path] = []
        self.had_history = True
        try:
            self.made = [folder for folder in (path, *path.parents) if not folder.exists()]
            path.mkdir(parents=True, exist_ok=True)
            self.had_history = (path / HISTORY).exists()
            self.hold()
            self.earlier = self.earlier_run()
            self.check_unused(reuse, extras)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {path}. Wait for it, or choose another --output.") from None
        except OSError as error:
            self.close()
            cause = "it is a file" if path.is_file() else f"{error.strerror}: {error.filename}"
            raise InputError(f"Cannot use {path} as the output folder: {cause}. Choose another --output.") from None
        except InputError:
            self.close()
            raise

    @property
    def guarded(self) -> bool:
        """Whether the file system has locks."""
        return self.lock.works

    def hold(self) -> None:
        """Raises BlockingIOError if the folder is another run's."""
        with self.turns:
            self.lock.hold()

    def open(self, name: str) -> FileIO:
        """A table to read and change, which is made if it is missing. Seek before either."""
        with self.turns:
            descriptor = self.lock.hold()
            if name == HISTORY:
                return FileIO(os.dup(descriptor), "r+")
        return FileIO(os.open(self.path / name, os.O_RDWR | os.O_CREAT, 0o666), "r+")

    def opening(self, name: str) -> re.Match[str] | None:
        """A match if the file is there and begins as a run's does."""
        with suppress(FileNotFoundError), (self.path / name).open(encoding="utf-8-sig", errors="replace") as file:
            return re.match(OPENINGS[name], file.readline(1000))
        return None

    def earlier_run(self) -> str | None:
        """The name of the run that the folder holds. A copy of a run's case.toml does not make one."""
        heading = self.opening(CASE)
        name = heading[1] if heading else self.name
        return name if (heading and self.had_history) or self.opening(HISTORY) or self.frame_files(name) else None

    def check_unused(self, reuse: bool, extras: Collection[str]) -> None:
        for name in (*ALWAYS, *extras):
            path = self.path / name
            if self.earlier is None:
                foreign = path.stat().st_size > 0 if name == HISTORY else os.path.lexists(path)
            else:
                foreign = name in (CASE, *extras) and os.path.lexists(path) and not self.opening(name)
            if foreign:
                raise InputError(
                    f"{path} belongs to no run, and a run would replace it. Move it, or choose another --output."
                )
        if self.earlier is not None and not reuse:
            raise InputError(
                f"{self.path} already holds a run. Add --resume to continue it, or --overwrite to replace it."
            )

    def frame_files(self, name: str) -> list[Path]:
        """The checkpoints, then the snapshots, of the run with that name, unfinished and damaged ones too."""
        pattern = re.compile(re.escape(name) + r"_hdf5_(plt_cnt|chk)_[0-9]{4,}\.hdf(\.partial|\.damaged)?")
        return sorted(path for path in self.path.iterdir() if pattern.fullmatch(path.name))

    def clear(self) -> None:
        """Remove what an earlier run wrote, and nothing else. Checkpoints go before the files that they count on."""
        self.remove_partial_files()
        if self.earlier is not None:
            self.remove_conclusion()
            extras = [self.path / name for name in SOMETIMES if self.opening(name)]
            for path in [*self.frame_files(self.earlier), *self.frame_files(self.name), *extras]:
                path.unlink(missing_ok=True)

    def remove_conclusion(self) -> None:
        """These two say how a run ended, and must not outlive that ending."""
        for name in (PICTURE, SUMMARY):
            (self.path / name).unlink(missing_ok=True)

    def remove_partial_files(self) -> None:
        """A killed run leaves the file that it was writing."""
        frames = [path for path in self.frame_files(self.name) if path.suffix == ".partial"]
        for path in [*frames, *map(self.partial, ALWAYS + SOMETIMES)]:
            path.unlink(missing_ok=True)

    def partial(self, name: str) -> Path:
        return self.path / f".partial.{name}"

    def replace(self, name: str, write: Callable[[Path], object]) -> None:
        """Write a file that appears under its name only when it is whole."""
        self.hold()
        try:
            with replacing(self.path / name, self.partial(name)) as partial:
                write(partial)
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
                if name == HISTORY:
                    self.lock.release()  # an SMB share does not replace a file that is open
        except OSError as error:
            error.filename = str(self.path / name)
            raise
        self.hold()

    def write_text(self, name: str, text: str) -> None:
        self.replace(name, lambda path: path.write_text(text, encoding="utf-8"))

    def write_case(self, text: str) -> None:
        self.write_text(CASE, CASE_HEADING.format(name=self.name) + text)

    def close(self) -> None:
        """Release the folder. If the run never began, leave no trace."""
        with suppress(OSError):
            if not self.had_history and self.lock.is_held() and (self.path / HISTORY).stat().st_size == 0:
                (self.path / HISTORY).unlink()
        self.lock.release()
        with suppress(OSError):
            for folder in self.made:
                folder.rmdir()
