"""The threads that write a run's files. Files appear in the order in which they were asked for."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from amr.errors import RunError
from amr.ranks import ALONE, Team

BACKLOG = 64  # jobs. A slow disk then holds the solver back
ABREAST = 2  # a snapshot and a checkpoint are often due together

Action = Callable[[], None]


class Writer:
    """Once a job has failed, later ones only release what they hold: no file may claim that a lost one exists."""

    def __init__(self, team: Team = ALONE) -> None:
        """Ranks write one file at a time, so that all are at the same."""
        self.team, self.in_turn = team, ThreadPoolExecutor(1, "amr-writer")
        self.early = ThreadPoolExecutor(ABREAST if team.size == 1 else 1, "amr-writer-early")
        self.jobs: deque[Future[None]] = deque()
        self.failure: BaseException | None = None

    def submit(self, path: Path, write: Action) -> None:
        """`write` is called once all earlier jobs have succeeded."""

        def write_in_turn(await_turn: Action) -> None:
            await_turn()
            write()

        self.add(self.in_turn, path, write_in_turn, lambda: None)

    def submit_early(self, path: Path, write: Callable[[Action], None], release: Action) -> None:
        """`write` starts beside earlier jobs. Before its file appears it calls its argument, which waits for them."""
        self.add(self.early, path, write, release)

    def add(self, threads: ThreadPoolExecutor, path: Path, write: Callable[[Action], None], release: Action) -> None:
        previous = self.jobs[-1] if self.jobs else None

        def await_turn() -> None:
            if previous:
                previous.result()
            if self.failure is not None:
                raise self.failure

        def job() -> None:
            try:
                try:
                    if self.failure is None:
                        write(await_turn)
                finally:
                    await_turn()  # so that a failure here costs no earlier file, and hides no earlier failure
            except BaseException as error:
                self.failure = self.failure or (write_error(path, error) if isinstance(error, OSError) else error)
                self.team.revoke(self.failure)
            finally:
                release()

        self.jobs.append(threads.submit(job))
        while self.jobs and (len(self.jobs) > BACKLOG or self.jobs[0].done()):
            self.jobs.popleft().result()

    def wait(self, seconds: float | None = None) -> None:
        """Wait for the jobs so far, or for that long. Raises the error of a job that has failed."""
        wait(self.jobs, seconds)
        if self.failure is not None:
            raise self.failure

    def close(self) -> None:
        """Drop the jobs that have not begun, as a kill would."""
        for job in reversed(self.jobs):
            job.cancel()
        self.in_turn.shutdown()
        self.early.shutdown()


def write_error(path: Path | str, error: OSError) -> RunError:
    return RunError(f"Could not write {path}: {error.strerror or error}.")
