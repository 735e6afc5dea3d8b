"""Finding the checkpoint to continue from, and checking that the case may continue it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amr.case import Case, parse_case
from amr.errors import InputError
from amr.stepper import SAME_TIME
from amr.storage import DamagedFileError, Frame, checkpoint_name, list_frames, read_frame
from amr.storage.folder import RunFolder


@dataclass(frozen=True)
class Start:
    frame: Frame
    path: Path
    number: int
    skipped: list[Path]  # newer checkpoints, which are damaged


def find_start(folder: RunFolder, case: Case, say: Callable[[str], None]) -> Start | None:
    """The newest intact checkpoint, or None if the run wrote none. This changes nothing."""
    if folder.earlier not in (None, case.name):
        raise InputError(f"Cannot resume: name was {folder.earlier!r} in {folder.path}, and is now {case.name!r}.")
    skipped: list[Path] = []
    for _, number, path in reversed(list_frames(folder.path)):
        if path.name == checkpoint_name(case.name, number):
            try:
                frame = read_frame(path)
            except DamagedFileError as error:
                say(f"Skipping a checkpoint. {str(error).partition(' Use another')[0]}")
                skipped.append(path)
            else:
                check_changes(frame, path, case)
                return Start(frame, path, number, skipped)
    if skipped:
        raise InputError(f"Cannot resume: no checkpoint in {folder.path} is intact. Use --overwrite to start again.")
    return None


def fixed_settings(case: Case) -> dict[str, Any]:
    """What the state in a checkpoint rests on, by key."""
    settings = {f"equations.{key}": value for key, value in dict(case.equations).items()}
    settings |= {f"mesh.{key}": getattr(case.mesh, key) for key in ("lower", "upper", "cells", "block")}
    settings |= {f"initial.{key}": value for key, value in case.initial.items()}
    return settings | {"boundary (which axes are periodic)": case.boundary.periodic}


def check_changes(frame: Frame, path: Path, case: Case) -> None:
    old, new = fixed_settings(parse_case(frame.case)), fixed_settings(case)
    faults = [describe_change(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
    if case.mesh.max_level < frame.tree.finest:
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


def describe_change(key: str, old: Any, new: Any) -> str:
    before, after = (getattr(value, "text", list(value) if isinstance(value, tuple) else value) for value in (old, new))
    return f"{key} was {before}, and is now {after}" if before != after else f"a parameter of {key} has changed"
