"""Saving a picture, an export or a report under a name that the user chose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amr.errors import AmrError, InputError
from amr.support.atomic import replacing

_OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "over", "^": "pow", "<": "lt", ">": "gt", "!": "not"}


def in_words(field: str) -> str:
    """An expression as a name, as in pressure_over_density_pow_1.4."""
    words = re.findall(r"[\w.]+|[-+*/^<>!]", field.replace("**", "^"))
    return "_".join(_OPERATORS.get(word, word) for word in words)[:80]


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """As `replacing`, but it makes the folders on the way, and turns failures into messages."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    try:
        with replacing(path) as partial:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.touch()
            except OSError as error:
                raise InputError(f"{path} cannot be written: {error.strerror}.") from error
            yield partial
    except OSError as error:
        raise AmrError(f"{path} could not be written: {error.strerror or error}.") from error
