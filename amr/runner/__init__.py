"""Running a case into a folder: the loop, its files, its stops and its resumes."""

import os
import signal
import warnings
from typing import Any

from amr.case import Case
from amr.case.cautions import CaseWarning
from amr.ranks.launcher import sharing
from amr.runner.followers import run_on
from amr.runner.job import Result, Run
from amr.runner.loop import Callback

__all__ = ["Result", "Run", "run", "run_on"]


def run(
    case: Case,
    output: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    trace: bool = False,
    callback: Callback | None = None,
    comm: Any = None,
) -> Result:
    """Do what `amr run` does, quietly. A run that fails raises RunError, after saving its last good state.

    What the run found wrong with itself is raised as warnings, and is in the summary.

    `callback(snapshot)` is called at each snapshot. If it returns False or raises, the run stops with a checkpoint.

    A signal is answered with a checkpoint, and then takes its usual course: Ctrl-C raises KeyboardInterrupt.

    The ranks of an mpi4py communicator `comm` share the run. All call this alike, and get the same result or error.
    """
    with sharing(comm) as team:
        result = run_on(
            team, case, output, resume=resume, overwrite=overwrite, trace=trace, callback=callback
        ).execute()
    for warning in result.findings:
        warnings.warn(warning, CaseWarning, stacklevel=2)
    if result.signal:
        signal.raise_signal(result.signal)
    return result
