"""The thread that writes a run's files, in the order in which they were asked for."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from amr.errors import RunError

BACKLOG = 64  # jobs. A slow disk then holds the solver back


class Writer:
    """Once a job has failed, later ones only release what they hold: no file may claim that a lost one exists."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "amr-writer")
        self.jobs: deque[Future[None]] = deque()
        self.failure: BaseException | None = None

    def submit(self, path: Path, write: Callable[[], None], release: Callable[[], None] = lambda: None) -> None:
        def job() -> None:
            try:
                if self.failure is None:
                    write()
            except OSError as error:
                self.failure = write_error(path, error)
            except BaseException as error:
                self.failure = error
            finally:
                release()

        self.jobs.append(self.thread.submit(job))
        while self.jobs and (len(self.jobs) > BACKLOG or self.jobs[0].done()):
            self.jobs.popleft().result()

    def wait(self, seconds: float | None = None) -> None:
        """Wait for the jobs so far, or for that long. Raises the error of a job that has failed."""
        wait(self.jobs, seconds)
        if self.failure is not None:
            raise self.failure

    def close(self) -> None:
        """Drop the jobs that have not begun, as a kill would."""
        self.thread.shutdown(cancel_futures=True)


def write_error(path: Path | str, error: OSError) -> RunError:
    return RunError(f"Could not write {path}: {error.strerror or error}.")
