"""Finding the checkpoint to continue from, and checking that the case may continue it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from amr.case import Case
from amr.errors import InputError
from amr.runner.changes import RecordedCase, changed_cut_cells, changed_inputs, changed_settings, fixed_settings
from amr.simulation.stepper import SAME_TIME
from amr.storage import BrokenFileError, Frame, checkpoint_name, list_frames, open_frame, read_frame
from amr.storage.folder import RunFolder


@dataclass(frozen=True)
class Start:
    frame: Frame
    path: Path
    number: int
    skipped: list[Path]  # newer checkpoints, which are damaged


def find_start(folder: RunFolder, case: Case, say: Callable[[str], None], in_memory: bool = True) -> Start | None:
    """The newest intact checkpoint, or None if the run wrote none. This changes nothing."""
    if folder.earlier not in (None, case.name):
        raise InputError(f"Cannot resume: name was {folder.earlier!r} in {folder.path}, and is now {case.name!r}.")
    skipped: list[Path] = []
    for _, number, path in reversed(list_frames(folder.path)):
        if path.name == checkpoint_name(case.name, number):
            try:
                frame = read_frame(path) if in_memory else open_frame(path, verify=True)
            except BrokenFileError as error:
                say(f"Skipping a checkpoint. {str(error).rpartition('. ')[0]}.")
                skipped.append(path)
            else:
                check_changes(frame, path, case)
                return Start(frame, path, number, skipped)
    if skipped:
        raise InputError(f"Cannot resume: no checkpoint in {folder.path} is intact. Use --overwrite to start again.")
    return None


def check_changes(frame: Frame, path: Path, case: Case) -> None:
    """Both cases are compared as text, so that nothing which a checkpoint names is opened or run."""
    old, new = RecordedCase(frame.case), RecordedCase(case.to_toml(hashes=True))
    faults = [*changed_settings(fixed_settings(old), fixed_settings(new)), *changed_inputs(old, new)]
    if (earlier := old.inputs.get("initial.file")) and not case.initial_file:
        faults = [f"the run started from {earlier['path']}, so give that --from again"]
    if recut := list(changed_cut_cells(old, new)):
        faults += recut
    elif case.mesh.max_level < frame.tree.finest:
        faults.append(
            f"mesh.max_level is {case.mesh.max_level}, but the checkpoint has blocks on level {frame.tree.finest}"
        )
    if case.time.end < frame.time * (1 - SAME_TIME):
        faults.append(f"time.end is {case.time.end:g}, but the checkpoint is at t = {frame.time:g}")
    if faults:
        lines = [f"Cannot resume from {path}: {fault}." for fault in faults]
        raise InputError(
            "\n".join([*lines, "Undo the change, or start a new run with --overwrite or another --output."])
        )
