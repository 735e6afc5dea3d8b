"""The ranks after the first. They step their blocks and write their rows, and leave the rest of the folder to it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from amr.case import Case
from amr.errors import InputError
from amr.ranks import ALONE, Team
from amr.ranks.launcher import APART
from amr.runner.job import Run
from amr.runner.outputs import Outputs
from amr.runner.resume import Start
from amr.runner.summary import Summary
from amr.runner.tables import Tables
from amr.storage import open_frame
from amr.storage.folder import RunFolder


def run_on(team: Team, case: Case, output: str | os.PathLike[str] | None, **options: Any) -> Run:
    """This rank's part in a run. Ranks that each name a folder of their own each have a run of their own."""
    if team.size > 1:
        folder = Path("output", case.name) if output is None else Path(output)
        orders = [options.get(name) for name in ("resume", "overwrite", "trace")]
        every = team.allgather((folder.absolute(), case.to_toml(hashes=True), *orders))
        if len({one[0] for one in every}) == team.size:
            team = ALONE
        elif others := [rank for rank, one in enumerate(every) if one != every[0]]:
            raise InputError(f"Ranks 0 and {others[0]} have different cases, input files, folders or options. {APART}")
    return (Run if team.leads else Follower)(case, output, team=team, **options)


class VisitedFolder(RunFolder):
    def __init__(self, path: Path) -> None:
        self.path = path

    def hold(self) -> None:
        pass

    def close(self) -> None:
        pass


class NoTables(Tables):
    def log(self, rows: Any, samples: Any) -> None:
        pass

    def sync(self) -> None:
        pass


class FollowerOutputs(Outputs):
    def make_tables(self) -> Tables:
        return NoTables(self.folder, self.stepper, self.writer)

    def begin(self) -> None:
        self.stepper.engine.take_log()

    def rewind(self, start: Start, say: Callable[[str], None]) -> None:
        self.carry_on(start)

    def prune(self, newest: int) -> None:
        pass


class Follower(Run):
    outputs_class = FollowerOutputs

    def take_folder(self) -> RunFolder:
        return VisitedFolder(self.path)

    def choose_start(self, folder: RunFolder) -> Start | None:
        chosen: Any = self.team.broadcast(None)
        return chosen and Start(open_frame(chosen[0], verify=False), chosen[0], chosen[1], [])

    def write_summary(self, status: str, reason: str) -> Summary:
        return {}

    def write_trace(self) -> None:
        pass

    def write_picture(self) -> None:
        pass
