"""Finding a case and reading it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from amr.analysis import runs
from amr.case.bundled import bundled_paths, bundled_text
from amr.case.case import Case, build_case
from amr.case.document import parse_document, plain, read_text
from amr.errors import InputError
from amr.support.spelling import nearest
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC


def load_case(
    source: str | Path, overrides: Mapping[str, Any] | None = None, *, start_from: str | Path | None = None
) -> Case:
    """Read a TOML file or, if there is no such file, the bundled case of that name.

    `overrides` replaces values by dotted key, as in {"mesh.max_level": 3}. Raises `InputError` with every fault.

    `start_from` becomes `initial.file`, and takes out the initial fields that it gives, all but a bed.
    """
    path = Path(os.path.expanduser(source))
    if os.path.exists(path) and not os.path.isdir(path):
        return read_case(read_text(path), path.stem, str(source), (path.absolute().parent,), overrides, start_from)
    name = str(source).lower()
    if name in bundled_paths():
        return read_case(
            bundled_text(name), name, name, (Path.cwd(), bundled_paths()[name].parent), overrides, start_from
        )
    raise InputError(not_found(path))


def parse_case(text: str, name: str = "case", overrides: Mapping[str, Any] | None = None) -> Case:
    """Read TOML text. `name` stands for the file in messages, and names the case unless the text does.

    Paths are relative to the working folder.
    """
    return read_case(text, name, name, (Path.cwd(),), overrides)


def read_case(
    text: str,
    name: str,
    source: str,
    folders: tuple[Path, ...],
    overrides: Mapping[str, Any] | None,
    start_from: str | Path | None = None,
) -> Case:
    document = {"name": plain(name), **parse_document(text, source)}
    if start_from is not None:
        document["initial"] = starting_from(start_from, document.get("initial"))
    return build_case(document, source, folders, overrides)


def starting_from(start: str | Path, initial: Any) -> dict[str, Any]:
    """The table [initial], without the keys that would hide the file's fields. One that had a file keeps them all."""
    if not isinstance(start, str | os.PathLike):
        raise InputError(
            f"start_from must be the path of a snapshot, a checkpoint or a run, not a {type(start).__name__}."
        )
    path, own = os.path.abspath(os.path.expanduser(start)), initial if isinstance(initial, dict) else {}
    with suppress(InputError):  # which is reported with the case's other faults
        state = runs.open(path)
        held = set() if "file" in own else {*state.fields, *state.derived_fields} - {"bed"}
        held |= set(POTENTIAL if held.issuperset(MAGNETIC) else ())
        own = {name: entry for name, entry in own.items() if name not in held}
    return own | {"file": path}


def not_found(path: Path) -> str:
    if os.path.isdir(path):
        inside = [str(file) for file in sorted(path.glob("*.toml"))]
        return f"{path}: is a folder, not a case file." + (f" Did you mean {inside[0]}?" if inside else "")
    beside = {file.stem: str(file) for file in path.parent.glob("*.toml")} if os.path.isdir(path.parent) else {}
    meanings = {name: name for name in bundled_paths()} | beside
    match = nearest(path.stem, meanings)
    advice = f"Did you mean {meanings[match]}?" if match else "`amr cases` lists the bundled ones."
    return f"{path}: there is no such file or bundled case. {advice}"
