"""Imports Taichi, which takes settings from the environment when it is imported and again when it starts."""

import inspect
import linecache
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def taichi_environment() -> Iterator[None]:
    """Hide every TI_* variable, since they can change the device and the results. All is put back afterwards."""
    values: dict[str, str | None] = {name: None for name in os.environ if name.startswith("TI_")}
    values |= {"ENABLE_TAICHI_HEADER_PRINT": "0", "TI_SKIP_VERSION_CHECK": "ON"}  # a banner, and a call to a server
    if "HOME" not in os.environ:
        values["XDG_CACHE_HOME"] = os.devnull  # with neither, Taichi aborts
    former = {name: os.environ.get(name) for name in values}
    try:
        set_variables(values)
        yield
    finally:
        set_variables(former)


# Each `@ti.func` in Taichi's own modules asks `inspect` about the importer's frame. Untold, it searches every module.
inspect.modulesbyfile.setdefault("<frozen importlib._bootstrap>", "importlib._bootstrap")

with taichi_environment():
    from taichi.lang import kernel_impl


def inside_class(level_of_class_stackframe: int) -> bool:
    """Taichi asks this at each `@ti.func`. Its own version has `inspect` search the source, for a fifth of a start."""
    frame = sys._getframe()
    for _ in range(level_of_class_stackframe):
        frame = frame.f_back or frame
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals).strip()
    return any(pattern.match(line) for pattern in kernel_impl._KERNEL_CLASS_STACKFRAME_STMT_RES)


kernel_impl._inside_class = inside_class
