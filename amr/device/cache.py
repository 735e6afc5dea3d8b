"""Compiled kernels on disk: PTX for a GPU, and machine code for a CPU.

Taichi's own cache finds a kernel only by tracing it again, and then generates its code again, which takes seconds.
"""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from amr.device.fingerprint import SOURCE, hash_of_source
from amr.errors import InputError
from amr.support.atomic import replacing

KEPT = 1024  # files, most of them small and the largest of a few megabytes
SEAL = 32  # bytes of SHA-256 at the start of each


def cache_folder() -> Path | None:
    """Where compiled kernels are to be kept, if anywhere."""
    wanted = os.environ.get("TI_OFFLINE_CACHE") or "1"
    if not wanted.strip().isdecimal():
        raise InputError(f"The environment variable TI_OFFLINE_CACHE is {wanted!r}. Set it to 0 or 1.")
    places = {"TI_OFFLINE_CACHE_FILE_PATH": "", "XDG_CACHE_HOME": "taichi/ticache", "HOME": ".cache/taichi/ticache"}
    folders = (Path(os.environ[name], below).absolute() for name, below in places.items() if os.environ.get(name))
    if int(wanted) and (folder := next(folders, None)):
        with suppress(OSError):  # the next run only starts more slowly
            folder.mkdir(parents=True, exist_ok=True)
            return folder
    return None


def compiled(key: tuple[Any, ...], build: Callable[[], bytes]) -> bytes:
    """The code that is kept under a key, or else what `build` gives."""
    folder, name = cache_folder(), hashlib.sha256(repr(key).encode()).hexdigest()
    if folder is None:
        return build()
    path = folder / "amr" / f"{name}.kernel"
    with suppress(OSError):
        kept = path.read_bytes()
        if kept == sealed(name, kept[SEAL:]):
            return kept[SEAL:]
    code = build()
    with suppress(OSError):
        if hash_of_source() == SOURCE:  # Taichi reads the source anew, and it may have changed
            keep(path, sealed(name, code))
    return code


def sealed(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest() + code


def keep(path: Path, data: bytes) -> None:
    """Other runs may be reading or writing the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, path.with_suffix(f".{uuid.uuid4().hex}")) as partial:
        partial.write_bytes(data)
    for old in sorted(path.parent.iterdir(), key=lambda other: other.stat().st_mtime)[:-KEPT]:
        old.unlink()
