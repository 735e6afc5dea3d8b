"""Writing a result so that a failure leaves no half of it, and spoils no earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from amr.errors import AmrError, InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which then takes the name `path`."""
    partial = path.with_name(path.name + ".partial")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise AmrError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        with suppress(FileNotFoundError):
            partial.unlink()
